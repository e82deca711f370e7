"""--fail-fast, and what is said before a long run has ended."""

import signal
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, WARPGRIND, build, warpgrind


@pytest.fixture(scope="module")
def program():
    return build(Path(__file__).with_name("long_runs.cu"))


@pytest.mark.parametrize(
    ("step", "kind"), [("overrun", "out-of-bounds"), ("bad-call", "api-error")]
)
def test_fail_fast_stops_after_the_first_error(program, step, kind):
    run = warpgrind("--fail-fast", program, "launch", step, "launch")
    assert (run.status, run.kinds) == (66, [kind, "incomplete"])
    assert run.stdout.split() == ["launch", step]
    assert "--fail-fast" in run.findings[1]["message"]


def test_fail_fast_leaves_a_correct_program_alone(program):
    run = warpgrind("--fail-fast", program, "launch", "launch")
    assert (run.status, run.report["verdict"], run.stdout.split()) == (0, "clean", ["launch"] * 2)


def test_fail_fast_passes_over_suppressed_errors(program, tmp_path):
    known = tmp_path / "known.supp"
    warpgrind(f"--gen-suppressions={known}", program, "overrun")
    run = warpgrind(
        "--fail-fast", f"--suppressions={known}", program, "overrun", "bad-call", "launch"
    )
    assert (run.kinds[0], run.stdout.split()) == ("api-error", ["overrun", "bad-call"])


def test_fail_fast_cuts_a_long_launch_short(program):
    run = warpgrind("--fail-fast", "--threads=1", program, "endless-overrun")
    assert (run.status, run.kinds[0], run.stdout) == (66, "out-of-bounds", "endless-overrun\n")


def test_a_long_run_tells_its_errors_and_its_length_to_a_pipe(program):
    command = [WARPGRIND, "--threads=1", f"--timeout={TIMEOUT}", program, "endless-overrun"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        error, _, forecast = (run.stderr.readline() for _ in range(3))
        run.send_signal(signal.SIGINT)
        report = run.stderr.read()
    assert "long_runs.cu:12: churn writes out[16]" in error
    assert "1,073,741,824 blocks, and will take about" in forecast
    assert "--blocks=64" in forecast
    assert "--fail-fast" in forecast
    assert (run.returncode, report.count("error[out-of-bounds]")) == (66, 1)


def test_the_forecast_for_some_blocks_gives_the_size_of_the_grid(program):
    options = ["--threads=1", "--blocks=1000000", "--checks=race", f"--timeout={TIMEOUT}"]
    command = [WARPGRIND, *options, program, "endless-overrun"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        said = run.stderr.readline()
        run.send_signal(signal.SIGINT)
        run.stderr.read()
    assert "1,000,000 of the 1,073,741,824 blocks of a launch of churn, and will take" in said
    assert "gives each block less work, fewer --blocks" in said


def test_blocks_ends_that_launch(program):
    run = warpgrind("--blocks=4", program, "endless-overrun")
    assert (run.status, run.kinds, run.report["threads"]) == (
        66,
        ["out-of-bounds", "incomplete"],
        128,
    )


def test_clearing_a_large_buffer_leaves_it_unmapped(program):
    run = warpgrind(program, "clear")
    assert run.status == 0
    assert int(run.stdout.split()[1]) < 200
