"""--coverage counts what ran, and claims nothing else."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import build, needs, warpgrind

SOURCE = Path(__file__).with_name("covered.cu")
LINE = {
    text.split("// ")[1]: number
    for number, text in enumerate(SOURCE.read_text().splitlines(), 1)
    if " // " in text
}


@pytest.fixture(scope="module")
def program():
    return build(SOURCE)


def measure(folder, *arguments):
    """The run, the count of each marked line, and the counts of its branches."""
    run = warpgrind("--coverage=lcov", *arguments, cwd=folder)
    text = (folder / "lcov").read_text()
    assert re.findall(r"SF:(.*)", text) == [str(SOURCE)]
    lines = {name: re.search(rf"\nDA:{line},(\d+)", text) for name, line in LINE.items()}
    branches = {
        name: sorted(re.findall(rf"BRDA:{line},\d+,\d,(.*)", text)) for name, line in LINE.items()
    }
    return run, {name: found and int(found[1]) for name, found in lines.items()}, branches


@pytest.mark.parametrize("flags", [[], ["-G"]])
def test_lines_branches_and_kernels(flags, tmp_path):
    run, lines, branches = measure(tmp_path, build(SOURCE, *flags), "1")
    assert lines == {
        **dict.fromkeys(["first", "if", "small", "short if"], 128),
        **dict.fromkeys(["large", "short body", "racy", "idle"], 0),
    }
    assert {name: ways for name, ways in branches.items() if ways} == {
        "if": ["0", "128"],
        "short if": ["0", "128"],
    }
    assert run.status == 0 and "1 of 3 kernels" in run.stderr
    assert re.search(r"never checked:\n  racy at \S+\n  idle at \S*covered.cu:", run.stderr)


def test_processes_and_shards_are_joined(program, tmp_path):
    _, *together = measure(tmp_path, "sh", "-c", '"$0" 1 & "$0" 200; "$0" 200; wait', program)
    assert (together[0]["small"], together[0]["large"]) == (128, 256)
    for shard, value in enumerate(["1", "200", "200"]):
        (tmp_path / f"{shard}").write_text(json.dumps(measure(tmp_path, program, value)[0].report))
    _, *merged = measure(tmp_path, "--merge", "--html=page", "0", "1", "2")
    assert merged == together
    page = (tmp_path / "page").read_text()
    rows = dict(re.findall(r'id="s0-(\d+)" class="row (\w+)"', page))
    assert [rows[str(LINE[name])] for name in ("if", "short if", "idle")] == [
        "ran",
        "partial",
        "missed",
    ]


def test_only_what_was_checked_counts(program, tmp_path):
    run, lines, _ = measure(tmp_path, "--blocks=1", program, "1")
    assert lines["first"] == 32 and "--blocks chose" in run.stderr
    run, lines, _ = measure(tmp_path, "--kernel=racy", program, "-1")
    assert "This was tried" in run.stderr
    assert (lines["first"], lines["racy"]) == (0, 2)


def test_what_was_not_measured_is_refused(program, tmp_path):
    (tmp_path / "plain").write_text(json.dumps(warpgrind(program, "1").report))
    for arguments, words in [
        (["--engine=gpu", program, "1"], "needs the CPU engine"),
        (["--merge", "plain"], "hold no coverage"),
    ]:
        run = warpgrind("--coverage=lcov", *arguments, cwd=tmp_path)
        assert run.status == 125 and words in run.stderr
        assert "SF:" not in (tmp_path / "lcov").read_text()


@needs(shutil.which("genhtml"), "lcov")
def test_genhtml_reads_it(program, tmp_path):
    measure(tmp_path, program, "1")
    subprocess.run(["genhtml", "-q", "--branch-coverage", "lcov"], cwd=tmp_path, check=True)
    (page,) = tmp_path.rglob("covered.cu.gcov.html")
    assert page.read_text().count("was not taken") == 2
