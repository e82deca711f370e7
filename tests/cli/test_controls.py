"""Filters, limits, log files, suppressions, merging and exploring."""

import json
import re
import shutil
import subprocess

import pytest

from harness import WARPGRIND, needs, warpgrind


@pytest.mark.parametrize(
    ("option", "kinds"),
    [
        ("--kernel=fill", ["out-of-bounds"]),
        ("--exclude-kernel=fill", ["race"]),
        ("--launch-skip=1", ["race"]),
        ("--launch-count=1", ["out-of-bounds"]),
    ],
)
def test_filters(probe, option, kinds):
    run = warpgrind(option, probe, "overrun", "race")
    assert run.kinds == kinds
    assert "1 launch filtered out" in run.stderr


def test_filtering_everything_is_not_clean(probe):
    assert warpgrind("--kernel=absent", probe, "overrun").status == 125


def test_print_limit(probe):
    run = warpgrind("--print-limit=1", probe, "overrun", "race")
    assert (len(run.findings), run.stderr.count("error[")) == (2, 1)


def test_warnings_as_errors(probe):
    assert warpgrind(probe, "unwritten").status == 0
    assert warpgrind("--warnings-as-errors", probe, "unwritten").status == 66


def test_log_file(probe, tmp_path, monkeypatch):
    monkeypatch.setenv("RANK", "3")
    run = warpgrind(f"--log-file={tmp_path}/%q{{RANK}}-%p-%%.log", probe, "overrun")
    (log,) = tmp_path.iterdir()
    assert re.fullmatch(r"3-\d+-%\.log", log.name)
    assert "error[out-of-bounds]" in log.read_text()
    assert "error[" not in run.stderr


def save(path, run):
    path.write_text(json.dumps(run.report))
    return path


def test_merge(probe, tmp_path):
    first = warpgrind(probe, "overrun", "race")
    paths = [save(tmp_path / "a", first), save(tmp_path / "b", warpgrind(probe, "overrun"))]
    assert warpgrind("--merge", paths[0]).report == first.report
    assert warpgrind("--merge", paths[0]).stderr == first.stderr
    both = warpgrind("--merge", *paths)
    assert (both.status, both.kinds) == (66, ["out-of-bounds", "race"])
    assert (both.findings[0]["count"], both.report["launches"]["checked"]) == (2, 3)


@needs(shutil.which("mpirun"), "Open MPI")
def test_mpi_ranks(probe, tmp_path):
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    outside = warpgrind(*mpirun, probe, "overrun")
    each = ["--error-exitcode=0", f"--json={tmp_path}/%q{{OMPI_COMM_WORLD_RANK}}.json"]
    subprocess.run([*mpirun, WARPGRIND, *each, probe, "overrun"], check=True)
    merged = warpgrind("--merge", tmp_path / "0.json", tmp_path / "1.json")
    for run in (outside, merged):
        assert (run.kinds, run.findings[0]["count"]) == (["out-of-bounds"], 2)
        assert run.report["processes"] == 2


def test_explore_finds_outcomes_that_replay(probe):
    outcomes = warpgrind("--explore=20", probe, "last-wins").report["explore"]["outcomes"]
    assert len(outcomes) > 1
    for outcome in outcomes:
        for seed in outcome["seeds"]:
            assert warpgrind(f"--seed={seed}", probe, "last-wins").stdout.strip() == outcome["text"]


def test_explore_of_the_twin_has_one_outcome(probe):
    run = warpgrind("--explore=20", probe, "highest-wins")
    assert (run.status, run.stdout) == (0, "7\n")
    assert "the same under 20 seeds" in run.stderr


def test_explore_names_float_atomics(probe):
    run = warpgrind("--explore=10", probe, "floats")
    assert (run.status, run.findings) == (0, [])
    assert "floating-point atomics" in run.stderr
