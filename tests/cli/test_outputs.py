"""A report never costs the user a file."""

import json
import os
import signal
import subprocess

import pytest

from harness import WARPGRIND

OPTIONS = ["--json", "--sarif", "--html", "--log-file", "--gen-suppressions"]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, **settings):
    settings = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, **settings}
    return subprocess.run([WARPGRIND, *arguments], text=True, check=False, **settings)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_refused(folder, name, *arguments, **settings):
    before = contents(folder)
    done = run(*arguments, **settings)
    assert done.returncode == 125
    assert name in done.stderr
    assert contents(folder) == before


@pytest.fixture
def shards(probe):
    run("--json=rank0.json", probe, "overrun")
    run("--json=rank1.json", probe, "launch")
    return ["rank0.json", "rank1.json"]


@pytest.mark.parametrize("option", ["--json", "--sarif", "--html", "--log-file"])
def test_forgotten_name_spares_the_first_shard(tmp_path, shards, option):
    assert_refused(tmp_path, "rank0.json", "--merge", option, *shards)


def test_merging_again_replaces_the_merged_report(tmp_path, shards):
    for _ in range(2):
        assert run("--merge", "--json", "all.json", *shards).returncode == 66
    assert json.loads((tmp_path / "all.json").read_text())["merged"] == 2


def test_input_is_not_replaced_under_any_name(tmp_path, shards, probe):
    os.link("rank0.json", "hard.json")
    os.symlink("rank0.json", "soft.json")
    for name in ["rank0.json", "./rank0.json", "hard.json", "soft.json"]:
        assert_refused(tmp_path, name, "--merge", f"--json={name}", *shards)
    for argument in ["rank0.json", "--input=rank0.json"]:
        assert_refused(tmp_path, "an input", "--json=rank0.json", probe, argument)
    with open("rank0.json") as file:
        assert_refused(tmp_path, "an input", "--json=rank0.json", probe, stdin=file)


def test_suppressions_in_use_are_not_regenerated(tmp_path, probe):
    run("--gen-suppressions=s", probe, "overrun")
    assert_refused(tmp_path, "input", "--suppressions=s", "--gen-suppressions=s", probe, "overrun")


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize(
    "text",
    [
        "import torch\n",
        '{"version": 1, "verdict": "guilty"}\n',
        "<!doctype html>\n<title>Notes on warpgrind: a review</title>\n",
        "========= \nA heading\n",
        "a.c:1:1: warning: unused [-Wunused]\n",
        "race:flags.cu:16\n",
    ],
)
def test_other_files_are_not_replaced(tmp_path, probe, option, text):
    (tmp_path / "mine").write_text(text)
    assert_refused(tmp_path, "mine", f"{option}=mine", probe, "launch")


@pytest.mark.parametrize("first", OPTIONS)
def test_only_the_same_kind_is_replaced(tmp_path, probe, first):
    run(f"{first}=out", probe, "overrun")
    for second in set(OPTIONS) - {first}:
        assert_refused(tmp_path, "out", f"{second}=out", probe, "launch")


@pytest.mark.parametrize(
    "options",
    [
        *(f"{option}=out" for option in OPTIONS),
        "--log-file=out --format=editor",
        "--log-file=out --color=always --gen-suppressions",
        "--log-file=out --tool=memcheck --checks=all",
        "--log-file=out --tool=memcheck --checks=all --quiet",
        "--log-file=out --tool=memcheck --checks=all --prefix=#",
        "--tool=memcheck --checks=all --save=out --xml",
    ],
)
def test_own_report_is_replaced(tmp_path, probe, options):
    seen = set()
    for steps in (["overrun"], ["launch"], ["crash"], ["race"]):
        assert "not replaced" not in run(*options.split(), probe, *steps).stderr
        seen.add((tmp_path / "out").read_text())
    assert len(seen) >= 3
    assert list(contents(tmp_path)) == ["out"]


def test_two_reports_need_two_files(tmp_path, probe):
    done = run("--json=out", "--html=./out", probe, "launch")
    assert (done.returncode, "two reports" in done.stderr) == (125, True)


def test_old_report_survives_a_killed_launcher(tmp_path, probe):
    options = [f"{option}=out{option}" for option in OPTIONS]
    run(*options, probe, "overrun")
    before = contents(tmp_path)
    scratch = {**os.environ, "TMPDIR": str(tmp_path.parent)}
    command = [WARPGRIND, *options, probe, "forever"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=scratch) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGKILL)
    assert contents(tmp_path) == before


def test_what_the_program_wrote_there_is_kept(tmp_path, probe):
    done = run("--json=out", "sh", "-c", 'echo results >out; "$0" launch', probe)
    assert (done.returncode, (tmp_path / "out").read_text()) == (125, "results\n")


def test_links_modes_and_streams_are_kept(tmp_path, probe):
    os.symlink("real.json", "link.json")
    run("--json=link.json", probe, "launch")
    os.chmod("real.json", 0o640)
    run("--json=link.json", probe, "overrun")
    assert (os.readlink("link.json"), os.stat("real.json").st_mode & 0o777) == ("real.json", 0o640)
    assert json.loads((tmp_path / "real.json").read_text())["verdict"] == "errors"
    (tmp_path / "build.log").write_text("earlier\n")
    with open("build.log", "a") as log:
        run("--log-file=/dev/stderr", "--json=/dev/null", probe, "overrun", stderr=log)
    assert (tmp_path / "build.log").read_text().startswith("earlier\nerror[out-of-bounds]")


def test_suppressions_that_look_generated_are_kept(probe, tmp_path):
    (tmp_path / "mine").write_text("# benign\nrace:flags.cu:16\n")
    assert_refused(tmp_path, "mine", "--gen-suppressions=mine", probe, "launch")
    run("--gen-suppressions=grown", probe, "overrun")
    with (tmp_path / "grown").open("a") as grown:
        grown.write("# benign\nrace:flags.cu:16\n")
    assert_refused(tmp_path, "grown", "--gen-suppressions=grown", probe, "launch")


def test_log_with_notes_added_is_kept(probe, tmp_path):
    run("--log-file=log", probe, "overrun")
    with (tmp_path / "log").open("a") as log:
        log.write("try again tomorrow\n")
    assert_refused(tmp_path, "log", "--log-file=log", probe, "launch")


@pytest.mark.parametrize("option", OPTIONS)
def test_run_that_never_starts_spares_old_findings(probe, tmp_path, option):
    run(f"{option}=old", probe, "overrun")
    before = contents(tmp_path)
    done = run(f"{option}=old", "./no-such-program")
    assert (done.returncode, contents(tmp_path)) == (125, before)
    assert "no-such-program" in done.stderr


def test_run_that_never_starts_leaves_no_clean_report(probe, tmp_path):
    run("--json=old", probe, "launch")
    run("--json=old", "./no-such-program")
    assert json.loads((tmp_path / "old").read_text())["verdict"] == "incomplete"


def test_merge_claims_only_the_checks_of_all(probe, tmp_path):
    run("--json=one", probe, "launch")
    run("--json=two", "--checks=race", probe, "launch")
    run("--merge", "--json=both", "one", "two")
    merged = json.loads((tmp_path / "both").read_text())
    assert (merged["checks"], len(merged["remarks"])) == (["race"], 1)


def test_program_that_obeys_a_termination_is_incomplete(probe, tmp_path):
    script = 'trap "exit 0" TERM; "$0" launch; kill $PPID; while :; do sleep 0.01; done'
    assert run("--json=out", "sh", "-c", script, probe).returncode == 125
    assert json.loads((tmp_path / "out").read_text())["verdict"] == "incomplete"
