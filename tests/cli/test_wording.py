"""What a report shows beside the fault itself: frames, progress, values and pictures."""

import json
import re
import subprocess

import pytest

from harness import NVCC, ROOT, WARPGRIND, build, warpgrind

SOURCE = ROOT / "tests/cli/wording.cu"


@pytest.fixture(scope="module")
def program():
    return build(SOURCE)


def test_without_lines_instances_are_told_apart(tmp_path):
    subprocess.run([NVCC, SOURCE, "-o", tmp_path / "bare"], check=True)
    run = warpgrind("--sarif=sarif", "./bare", "instances", cwd=tmp_path)
    assert [f["message"].split(" writes")[0] for f in run.findings] == [
        "fill<int, 2>",
        "fill<float, 2>",
    ]
    lines = [finding["locations"][0]["ptx_line"] for finding in run.findings]
    assert len(set(lines)) == 2
    assert f"--> fill<int, 2>, PTX line {lines[0]}" in run.stderr
    assert "#1 = (a 64-byte buffer)" in run.stderr
    assert warpgrind(tmp_path / "bare", "race").findings[0]["locations"][0]["ptx_line"] > 0
    assert run.stderr.count("-DCMAKE_CUDA_FLAGS=-lineinfo") == 1
    # GitHub refuses a file in which any location has no place.
    result = json.loads((tmp_path / "sarif").read_text())["runs"][0]["results"][0]
    assert [
        one["physicalLocation"] for one in result["locations"] + result["relatedLocations"]
    ] == [{"artifactLocation": {"uri": "bare"}, "region": {"startLine": 1}}]
    assert "in fill<int, 2>, PTX line" in result["message"]["text"]


def test_with_lines_nothing_is_said_of_them(program):
    assert "-lineinfo" not in warpgrind(program, "instances").stderr


def test_a_long_name_is_not_clipped(program):
    (finding,) = warpgrind(program, "long-name").findings
    assert finding["message"].startswith("long_name writes out while long_name writes it")


def test_a_deep_stack_reaches_main(program):
    (finding,) = warpgrind(program, "deep").findings
    (launch,) = [place for place in finding["locations"] if place["role"] == "launch"]
    assert [frame["function"] for frame in launch["stack"]] == ["deep"] * 101 + ["main"]


@pytest.mark.parametrize("what", ["many-blocks", "many-launches"])
def test_timeout_shows_the_kernel_and_its_progress(program, what):
    run = warpgrind("--timeout=0.5", program, what)
    stopped = run.findings[0]
    assert run.status == 125
    assert stopped["message"] == "brief was still running when it was stopped"
    assert stopped["locations"][0]["function"] == "brief"
    assert stopped["locations"][0]["line"] > 0
    if what == "many-blocks":
        assert 0 < stopped["facts"]["blocks_finished"] < stopped["facts"]["blocks"] == 2000000000
    else:
        assert "earlier launches" in stopped["notes"][0]


def test_timeout_in_host_code_says_so(program):
    run = warpgrind("--timeout=0.5", program, "host-loop")
    assert "was in host code when it was stopped; its last launch was of brief" in run.stderr


def test_the_report_starts_on_a_line_of_its_own(program, tmp_path):
    command = [WARPGRIND, program, "open-line"]
    piped = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    with open(tmp_path / "log", "wb") as log:
        subprocess.run(command, stdout=log, stderr=log, check=False)
    assert piped.stdout.startswith(b"no newline\nerror[")
    assert (tmp_path / "log").read_bytes().startswith(b"no newline\nerror[")
    assert warpgrind(program, "open-line").stderr.startswith("error[")


def test_the_page_has_values_and_only_pictures_that_say_something(program, tmp_path):
    warpgrind(f"--html={tmp_path}/page.html", program, "deep")
    page = (tmp_path / "page.html").read_text()
    assert "the arguments of fill: out = (a 64-byte buffer)" in page
    assert re.findall('<figure class="(.*?)"', page) == ["elements"]
