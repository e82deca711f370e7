"""The launcher: compiling, passing things through, exit statuses and bad input."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from harness import ROOT, WARPGRIND, warpgrind

EXAMPLES = {
    "stencil": "out-of-bounds",
    "xor": "uninitialized",
    "pi": "race",
    "sum": "invalid-launch",
    "mirror": "race",
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_example(name):
    source = ROOT / "examples" / f"{name}.cu"
    run = warpgrind(source)
    assert (run.status, run.report["verdict"]) == (66, "errors")
    assert run.kinds[0] == EXAMPLES[name]
    assert run.findings[0]["help"]
    twin = warpgrind("--nvcc-flags=-DFIXED", source)
    assert (twin.status, twin.findings, twin.report["verdict"]) == (0, [], "clean")


def test_arguments_input_and_status_pass_through(probe):
    run = warpgrind("--", probe, "echo", "--help", "two words", input="typed\n")
    assert (run.status, run.stdout) == (7, "--help|two words|typed\n")


def test_error_status(probe):
    assert warpgrind("--error-exitcode", "3", probe, "overrun").status == 3


def test_crash_keeps_findings(probe):
    run = warpgrind(probe, "overrun", "crash")
    assert (run.status, run.kinds) == (66, ["out-of-bounds", "incomplete"])
    assert warpgrind(probe, "launch", "crash").status == 128 + signal.SIGSEGV


def test_interrupt_keeps_findings_and_shows_the_loop(probe):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [WARPGRIND, probe, "overrun", "forever"], **pipes, start_new_session=True
    ) as run:
        assert run.stdout.readline() == "looping\n"
        time.sleep(0.5)
        os.killpg(run.pid, signal.SIGINT)
        said = run.stderr.read()
    assert run.returncode == 66
    assert "error[out-of-bounds]" in said
    assert "looping here" in said


def test_checks_turned_off(probe):
    run = warpgrind("--checks=race,sync", probe, "overrun")
    assert (run.status, run.report["verdict"]) == (0, "clean")
    assert "checked race, sync" in run.stderr


def test_forked_children_share_the_report(probe):
    run = warpgrind("sh", "-c", '"$0" overrun & "$0" overrun race; wait', probe)
    assert sorted(run.kinds) == ["out-of-bounds", "race"]
    assert run.report["launches"]["checked"] == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "program"),
        (["missing.cu"], "missing.cu"),
        (["no-such-program"], "no-such-program"),
        (["/"], "a folder"),
        (["true"], "CUDA"),
        (["--thraeds=2", "true"], "--threads"),
        (["--threads=0", "true"], "--threads"),
        (["--checks=races", "true"], "race"),
        (["--device=gtx", "true"], "h100"),
        (["--kernel=(", "true"], "--kernel"),
        (["--suppressions=missing", "true"], "missing"),
        (["--merge", str(ROOT / "LICENSE")], "LICENSE"),
    ],
)
def test_bad_input(arguments, message):
    run = warpgrind(*arguments)
    assert (run.status, run.stdout) == (125, "")
    assert message in run.stderr
    assert run.report.get("verdict", "incomplete") == "incomplete"


def test_compile_error(tmp_path):
    (tmp_path / "broken.cu").write_text("int main() { return oops; }\n")
    run = warpgrind(tmp_path / "broken.cu")
    assert (run.status, run.report["verdict"]) == (125, "incomplete")
    assert "oops" in run.stderr


def test_newer_instruction_is_refused_by_name(tmp_path):
    source = tmp_path / "newer.cu"
    source.write_text(
        "__global__ void newer() {\n"
        '    asm volatile("multimem.st.global.b32 [%0], 0;" ::"l"(0L));\n'
        "}\n"
        "int main() { newer<<<1, 32>>>(); }\n"
    )
    run = warpgrind("--nvcc-flags=-gencode arch=compute_100a,code=compute_100a", source)
    assert (run.status, run.report["launches"]) == (125, {**run.report["launches"], "unchecked": 1})
    assert "multimem.st" in run.stderr
    assert "newer.cu:2" in run.stderr


def test_launcher_in_a_folder_with_spaces(tmp_path, probe):
    for part in ("bin", "lib"):
        shutil.copytree(WARPGRIND.parent.parent / part, tmp_path / "my tools" / part)
    assert warpgrind(probe, "overrun", launcher=tmp_path / "my tools/bin/warpgrind").status == 66
