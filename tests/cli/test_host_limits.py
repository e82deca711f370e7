"""The host's limits get a message that names them, and cost no finding that was already made."""

import json
import resource
import subprocess

import pytest

from harness import WARPGRIND, warpgrind

MOUNT = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
CAN_MOUNT = not subprocess.run([*MOUNT, "mount -t tmpfs none /mnt"], check=False).returncode
FAULTS = ["overrun", "race", "bad-call", "refused", "unwritten", "streams", "assert"]


def limited(which, limit, *arguments):
    """The report comes through a pipe, to which no limit applies."""
    done = subprocess.run(
        [WARPGRIND, "--json=-", *arguments],
        preexec_fn=lambda: resource.setrlimit(which, (limit, limit)),
        capture_output=True,
        text=True,
        check=False,
    )
    return done, [finding["kind"] for finding in json.loads(done.stdout)["findings"]]


@pytest.mark.skipif(not CAN_MOUNT, reason="needs a mount namespace")
@pytest.mark.parametrize(("free_kib", "status"), [(0, 125), (4, 125), (12, 66)])
def test_full_temporary_folder(probe, tmp_path, free_kib, status):
    script = (
        f'mount -t tmpfs -o size={free_kib + 4}k none "$0" && echo >"$0/filler" &&'
        'TMPDIR="$0" exec "$@"'
    )
    command = [*MOUNT, script, tmp_path, WARPGRIND, probe, *FAULTS]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == status
    assert "No space left on device" in done.stderr
    assert "TMPDIR" in done.stderr
    assert ("error[out-of-bounds]" in done.stderr) == (status == 66)


@pytest.mark.parametrize(("limit", "status"), [(0, 125), (1024, 125), (8192, 66)])
def test_file_size_limit(probe, limit, status):
    done, kinds = limited(resource.RLIMIT_FSIZE, limit, probe, *FAULTS)
    assert (done.returncode, kinds[-1]) == (status, "incomplete")
    assert ("out-of-bounds" in kinds) == (status == 66)
    assert "ulimit -f" in done.stderr
    assert "signal" not in done.stderr


def test_ample_limits_change_nothing(probe):
    expected = warpgrind(probe, *FAULTS).kinds
    assert limited(resource.RLIMIT_FSIZE, 1 << 20, probe, *FAULTS)[1] == expected
    assert limited(resource.RLIMIT_AS, 8 << 30, probe, *FAULTS)[1] == expected


def test_report_over_the_file_size_limit_spares_the_old_one(probe, tmp_path):
    page = tmp_path / "page.html"
    warpgrind(f"--html={page}", probe, "overrun")
    before = page.read_bytes()
    done, _ = limited(resource.RLIMIT_FSIZE, 2048, f"--html={page}", probe, "launch")
    assert (done.returncode, "ulimit -f" in done.stderr) == (125, True)
    assert (page.read_bytes(), list(tmp_path.iterdir())) == (before, [page])


@pytest.mark.parametrize("mebibytes", [100, 500, 2000])
def test_address_space_limit_is_not_the_programs_fault(probe, mebibytes):
    done, kinds = limited(resource.RLIMIT_AS, mebibytes << 20, probe, "gigabyte", "launch")
    assert (done.returncode, kinds) == (125, ["incomplete"])
    assert "ulimit -v" in done.stderr


def test_address_space_limit_keeps_findings(probe):
    _, kinds = limited(resource.RLIMIT_AS, 2 << 30, probe, "overrun", "gigabyte", "launch")
    assert kinds == ["out-of-bounds", "incomplete"]


@pytest.mark.parametrize("closed", ["2>&-", ">&- 2>&-", "<&- >&- 2>&-"])
def test_closed_standard_streams(probe, tmp_path, closed):
    path = tmp_path / "report.json"
    inner = 'test ! -e /proc/self/fd/2 && "$0" overrun'
    command = [WARPGRIND, f"--json={path}", "sh", "-c", inner, probe]
    done = subprocess.run(["sh", "-c", f'exec "$@" {closed}', "sh", *command], check=False)
    report = json.loads(path.read_text())
    assert (done.returncode, report["findings"][0]["kind"]) == (66, "out-of-bounds")
    assert "standard error was closed" in report["remarks"][0]
