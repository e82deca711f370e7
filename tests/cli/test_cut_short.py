"""A run that was cut short, or that warpgrind could not follow, is never clean."""

import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness import ROOT, WARPGRIND, build, warpgrind

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def assert_incomplete(run, tmp_path, says, status=125):
    assert (run.status, run.report["verdict"]) == (status, "incomplete")
    assert says in " ".join(run.stderr.split() + run.stdout.split())
    (tmp_path / "saved.json").write_text(json.dumps(run.report))
    merged = warpgrind("--merge", tmp_path / "saved.json")
    assert (merged.status, merged.report["verdict"]) == (125, "incomplete")


def assert_clean(run):
    assert (run.status, run.report["verdict"], run.findings) == (0, "clean", [])


def test_killed_between_launches(probe, tmp_path):
    run = warpgrind(probe, "launch", "kill", "overrun")
    assert_incomplete(run, tmp_path, "ended by signal 9", 128 + signal.SIGKILL)


@pytest.mark.parametrize(
    ("script", "status"), [('"$0" launch kill; true', 125), ('"$0" launch kill; exit 3', 3)]
)
def test_killed_child(probe, tmp_path, script, status):
    assert_incomplete(warpgrind("sh", "-c", script, probe), tmp_path, "was killed", status)


def test_exit_without_handlers_is_no_death(probe, tmp_path):
    assert_clean(warpgrind("sh", "-c", '"$0" launch _exit; true', probe))
    assert_incomplete(warpgrind("--checks=all", probe, "launch", "_exit"), tmp_path, "leaks")


@pytest.mark.parametrize("option", ["--checks=none", "--checks=memory", "--tool=initcheck"])
@pytest.mark.parametrize(
    ("step", "says"), [("hang", "could not end"), ("assert", "assertion"), ("refused", "never ran")]
)
def test_failed_launch_whose_check_is_off(probe, tmp_path, option, step, says):
    assert_incomplete(warpgrind(option, probe, "launch", step), tmp_path, says)
    shown = warpgrind("--error-exitcode=0", probe, "launch", step)
    assert (shown.status, shown.report["verdict"], len(shown.findings)) == (0, "errors", 1)


@pytest.mark.parametrize("step", ["hang", "assert"])
def test_failed_launch_whose_finding_is_suppressed(probe, tmp_path, step):
    (tmp_path / "all").write_text("*:*\n")
    run = warpgrind(f"--suppressions={tmp_path}/all", probe, "launch", step)
    assert_incomplete(run, tmp_path, "did not run to the end")


def test_launch_that_a_seed_defers(tmp_path):
    source = tmp_path / "deferred.cu"
    source.write_text(
        "#include <unistd.h>\n"
        "__global__ void idle() {}\n"
        "int main(int argc, char **) {\n"
        "    idle<<<1, 1, 0, cudaStreamPerThread>>>();\n"
        "    if (argc > 1) _exit(0);\n"
        "}\n"
    )
    program = build(source)
    run = warpgrind("--seed=1", program, "hastily")
    assert_incomplete(run, tmp_path, "ended before 1 launch")
    assert run.report["launches"] == {"checked": 0, "unchecked": 1}
    assert_clean(warpgrind("--seed=1", program))


@pytest.mark.parametrize(
    "start",
    ["env -i", "env LD_PRELOAD=libm.so.6", "env -u LD_PRELOAD", "env -u WARPGRIND_RECORDS"],
)
def test_child_that_lost_the_environment(probe, start):
    script = f'"$0" launch; {start} "$0" "$1"'
    assert warpgrind("sh", "-c", script, probe, "overrun").kinds == ["out-of-bounds"]
    assert_clean(warpgrind("--checks=race", "sh", "-c", script, probe, "overrun"))


def test_child_keeps_its_own_preload(probe):
    script = '"$0" launch; env -i LD_PRELOAD=libm.so.6 printenv LD_PRELOAD'
    assert warpgrind("sh", "-c", script, probe).stdout.endswith("libwarpgrind.so:libm.so.6\n")


@pytest.mark.parametrize(
    "call",
    "system popen posix_spawn posix_spawnp vfork".split()
    + "execv execvp execvpe execl execlp execle fexecve".split(),
)
def test_every_way_to_start_a_child(probe, call):
    starter = build(ROOT / "tests/cli/starter.cu")
    assert warpgrind(starter, call, probe, "overrun").kinds == ["out-of-bounds"]
    assert_clean(warpgrind(starter, call, probe, "launch"))


def test_static_child(probe, tmp_path):
    static = build(ROOT / "tests/cli/probe.cu", "-Xcompiler", "-static")
    run = warpgrind("sh", "-c", '"$0" launch; "$1"; true', probe, static)
    assert_incomplete(run, tmp_path, "-static")
    assert_clean(warpgrind("sh", "-c", '"$0" launch; /sbin/ldconfig -p', probe))


def test_child_that_outlives_its_parent(probe):
    script = '"$0" launch; (sleep 0.5; "$0" "$1") &'
    assert warpgrind("sh", "-c", script, probe, "overrun").kinds == ["out-of-bounds"]
    assert_clean(warpgrind("sh", "-c", script, probe, "launch"))


def test_idle_survivor(probe, tmp_path):
    script = '"$0" launch; (sleep 8; true) >&- 2>&- &'
    assert_incomplete(warpgrind("sh", "-c", script, probe), tmp_path, "sh outlives the program")
    assert_clean(warpgrind("sh", "-c", '"$0" launch; sleep 8 >&- 2>&- &', probe))


@pytest.fixture
def public(probe):
    """A folder that every user may enter, with warpgrind and the program in it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        for part in ("bin", "lib"):
            shutil.copytree(WARPGRIND.parent.parent / part, folder / part)
        shutil.copy(probe, folder / "probe")
        yield folder


def in_public(folder, *arguments, scratch=None):
    environment = {**os.environ, "TMPDIR": str(scratch or folder)}
    return warpgrind(*arguments, launcher=folder / "bin/warpgrind", env=environment)


@as_root
def test_child_of_another_user(public, tmp_path):
    script = f'"$0" launch; {" ".join(NOBODY)} "$0" "$1"; true'
    command = ["sh", "-c", script, public / "probe"]
    assert in_public(public, *command, "overrun").kinds == ["out-of-bounds"]
    assert in_public(public, public / "probe", "nobody", "overrun").kinds == ["out-of-bounds"]
    assert_clean(in_public(public, *command, "launch"))
    tmp_path.chmod(0o700)
    run = in_public(public, *command, "overrun", scratch=tmp_path)
    assert_incomplete(run, tmp_path, "another user")
    (public / "lib").chmod(0o700)
    assert_incomplete(in_public(public, *command, "overrun"), tmp_path, "another user")


@as_root
def test_set_user_id_child(public, tmp_path):
    shutil.copy(public / "probe", public / "theirs")
    os.chown(public / "theirs", 65534, 65534)
    (public / "theirs").chmod(0o4755)
    run = in_public(public, "sh", "-c", '"$0/probe" launch; "$0/theirs"; true', public)
    assert_incomplete(run, tmp_path, "rights of another user")
