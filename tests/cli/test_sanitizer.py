"""Standing in for Compute Sanitizer and cuda-memcheck."""

import subprocess

import pytest

from harness import WARPGRIND, warpgrind

PREFIX = "========= "


@pytest.mark.parametrize(
    ("tool", "step", "heading", "summary"),
    [
        (
            "memcheck",
            "overrun",
            "Invalid __global__ write of size 4 bytes",
            "ERROR SUMMARY: 1 error",
        ),
        ("memcheck", "bad-call", "Program hit cudaErrorInvalidDevice (error 101)", "SUMMARY: 1"),
        ("memcheck", "launch", "COMPUTE-SANITIZER", "ERROR SUMMARY: 0 errors"),
        ("racecheck", "race", "Error: Race reported between Write", "RACECHECK SUMMARY: 1 hazard"),
        ("initcheck", "unwritten", "Uninitialized __global__ memory read", "SUMMARY: 1 error"),
    ],
)
def test_headings_and_summaries(probe, tool, step, heading, summary):
    run = warpgrind("--tool", tool, "--padding", "512", probe, step)
    lines = run.stdout.splitlines()
    assert run.status == 0
    assert all(line.startswith(PREFIX.strip()) for line in lines)
    assert any(line.startswith(PREFIX + heading) for line in lines)
    assert summary in lines[-1]


def test_exit_statuses(probe):
    assert warpgrind("--tool=memcheck", "--error-exitcode", "9", probe, "overrun").status == 9
    assert warpgrind("--tool=memcheck", "true").status == 125


def test_unknown_flag_gets_a_suggestion(probe):
    run = warpgrind("--tool=memcheck", "--leak-chek=full", probe)
    assert run.status == 125
    assert "did you mean --leak-check" in run.stdout


@pytest.mark.parametrize("name", ["compute-sanitizer", "cuda-memcheck"])
def test_link(probe, tmp_path, name):
    (tmp_path / name).symlink_to(WARPGRIND)
    command = [tmp_path / name, "--leak-check", "full", probe, "launch"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said.startswith(PREFIX + name.upper())
    assert "LEAK SUMMARY: 64 bytes leaked in 1 allocations" in said


def test_saved_xml_suppresses(probe, tmp_path):
    path = tmp_path / "saved.xml"
    warpgrind("--tool=memcheck", "--xml", "--save", path, probe, "bad-call")
    run = warpgrind("--tool=memcheck", "--suppressions", path, probe, "bad-call", "overrun")
    assert run.kinds == ["out-of-bounds"]


@pytest.mark.parametrize(("code", "kinds"), [(101, []), (1, ["api-error"])])
def test_written_xml(probe, tmp_path, code, kinds):
    (tmp_path / "known.xml").write_text(
        "<ComputeSanitizerOutput><record><kind>Api</kind>"
        f"<what><api>cudaSet.*</api><result>{code}</result></what>"
        "<hostStack><frame><module>.*/libcuda.so.1</module></frame>"
        "<frame><func>main</func></frame></hostStack></record></ComputeSanitizerOutput>"
    )
    run = warpgrind("--tool=memcheck", f"--suppressions={tmp_path}/known.xml", probe, "bad-call")
    assert run.kinds == kinds
