"""--reproducer: which launch is saved, what the file holds, and that it replays."""

import re
import resource
import shutil
import sys

import pytest
from reproducers import HERE, legible, places, save

from harness import ROOT, build, warpgrind

sys.path.append(str(ROOT / "tests/gpu"))

from card import DRIVER_ALONE, on_card  # noqa: E402

WITHIN_A_LAUNCH = """secrets passed_on short_grid short_grid_in_managed_memory refused freed
    host_pointer partly_filled bit_field constant texture virtual_call deadlock
    lost_update""".split()
SECRET = bytes.fromhex("e7c25e")
OWN_NAMES = [b"payroll", b"with_bonus", b"bonus_table", b"ledger", b"launches.cu"]
DEBUG_NAMES = [b"Employee", b"salary", b"desk", b"staff"]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a launch.wgr"


@pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])
@pytest.mark.parametrize("name", WITHIN_A_LAUNCH)
def test_a_replay_has_the_same_finding(name, flags, file):
    run = save(file, name, flags=flags, options=["--threads=1"])
    replay = warpgrind(f"--sources={HERE}", "--replay", file)
    (found,), (again,) = run.findings, replay.findings
    assert (again["kind"], again["severity"]) == (found["kind"], found["severity"])
    assert again["message"] == found["message"]
    assert places(again) == places(found)
    assert again["facts"].get("cause") == found["facts"].get("cause")
    assert replay.status == run.status


@pytest.mark.parametrize("name", WITHIN_A_LAUNCH)
def test_a_correct_program_saves_nothing(name, file):
    run = save(file, name, "fixed")
    assert (run.status, run.findings, file.exists()) == (0, [], False)
    assert "no reproducer was saved: there is no error or warning" in run.stderr


def test_a_million_threads_shrink_and_need_no_program(tmp_path, file):
    program = shutil.copy(build(HERE / "launches.cu"), tmp_path / "program")
    run = warpgrind("--fix-time=0", f"--reproducer={file}", program, "million")
    program.unlink()
    assert "2 of the 4,096 blocks" in run.stderr
    assert file.stat().st_size < 10_000
    (race,) = warpgrind("--replay", file).findings
    assert {race["facts"]["block"], race["facts"]["other_block"]} == {123456 // 256, 900001 // 256}


def test_cuts_invent_no_faults(file):
    (found,) = save(file, "duplicate").findings
    (again,) = warpgrind("--replay", file).findings
    assert again["facts"]["offset"] == found["facts"]["offset"]
    assert again["count"] < 3


def test_an_error_goes_before_a_warning_and_a_suppressed_one_is_passed_over(tmp_path, file):
    suppressions = tmp_path / "known.txt"
    for suppressed, kernel in [([], "put_first"), (["first"], "put_second"), (["*"], "divide")]:
        suppressions.write_text("".join(f"out-of-bounds:put_{end}\n" for end in suppressed))
        save(file, "warning_and_errors", options=[f"--suppressions={suppressions}"])
        (finding,) = warpgrind("--replay", file).findings
        assert finding["locations"][0]["function"] == kernel


@pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])
def test_what_a_file_holds_by_default(flags, file):
    run = save(file, "secrets", flags=flags)
    assert "1 of the 4 blocks of payroll" in run.stderr
    held = legible(file)
    private = [b"takeover", b"merger_price", b"hidden_amount", b"sealed_bid", b"Triangle"]
    private += [b"confidential", b"grade < 1000", b"underpaid", str(ROOT).encode(), b"/usr/"]
    assert [text for text in private if text in held] == []
    assert not re.search(r'(?m)(file=|^\| \.file \d+ ")/', file.read_text())
    assert held.count(SECRET) == 1  # the argument
    assert (0x123).to_bytes(4, "little") in held
    assert [name for name in OWN_NAMES + (DEBUG_NAMES if flags else []) if name not in held] == []


@pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])
def test_an_anonymous_file(flags, file):
    run = save(file, "secrets", flags=flags, options=["--anonymize"])
    held = legible(file)
    assert [text for text in [SECRET, b"scenario", *OWN_NAMES, *DEBUG_NAMES] if text in held] == []
    (finding,) = warpgrind("--replay", file).findings
    assert (finding["kind"], places(finding)) == ("out-of-bounds", places(run.findings[0]))
    assert finding["message"].startswith("kernel1 ")


def test_debug_information_still_gives_values(file):
    save(file, "secrets", flags=["-G"])
    said = " ".join(warpgrind("--replay", file).findings[0]["notes"])
    assert "staff = (a 2,048-byte buffer)" in said


def test_only_the_functions_that_a_pointer_reaches_are_kept(file):
    save(file, "virtual_call")
    assert b"Hexagon7corners" in legible(file)
    assert b"Triangle" not in legible(file)


def test_the_seed_goes_with_it(file):
    assert save(file, "by_seed", options=["--threads=1"]).status == 0
    run = save(file, "by_seed", options=["--explore=4"])
    seed = re.search(r"seeded=1 seed=(\d+) draws=[1-9]", file.read_text())
    assert (run.kinds, bool(seed)) == (["assert"], True)
    replay = warpgrind("--replay", file)
    assert replay.findings[0]["message"] == "claim fails an assertion"


def test_explore_compares_the_buffers(file):
    save(file, "lost_update")
    run = warpgrind("--explore=12", "--replay", file)
    assert run.kinds == ["race"]
    assert "buffer 1 (4 bytes) has the checksum" in run.stdout
    assert "the output changes" in run.stderr


def test_a_launch_that_never_ends(file):
    save(file, "endless", options=["--timeout=1"])
    run = warpgrind("--replay", file)
    assert run.kinds[0] == "out-of-bounds"
    assert "stopped after 1.2 s" in run.stderr


def test_fail_fast_still_saves(file):
    save(file, "warning_and_errors", options=["--fail-fast"])
    assert warpgrind("--replay", file).kinds == ["out-of-bounds"]


@pytest.mark.parametrize("kind", ["out-of-bounds", "uninitialized", "race", "use-after-free"])
def test_a_launch_from_the_gpu_engine(kind, file):
    folder = ROOT / "tests/gpu"
    program = build(folder / "driver.cu", "-x", "c++", *DRIVER_ALONE)
    kernels = build(folder / "kernels.cu", "-ptx")
    run = on_card("--engine=gpu", f"--reproducer={file}", program, kernels, kind)
    (finding,) = warpgrind("--replay", file).findings
    assert (finding["kind"], places(finding)) == (kind, places(run.findings[0]))


def test_a_fault_between_launches_leaves_an_earlier_file(file):
    save(file, "freed")
    earlier = file.read_bytes()
    run = save(file, "streams")
    assert (run.status, file.read_bytes()) == (66, earlier)
    assert "no error or warning lies within one launch" in run.stderr
    assert "is left as an earlier run wrote it" in run.stderr


def test_a_launch_that_cannot_be_kept(file):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    run = warpgrind(f"--reproducer={file}", build(HERE / "launches.cu"), "freed", preexec_fn=limit)
    assert (run.status, run.kinds, file.exists()) == (66, ["use-after-free"], False)
    assert "not every faulty launch could be kept" in run.stderr


def test_no_other_file_is_replaced(file):
    file.write_text("my notes\n")
    run = save(file, "freed")
    assert (run.status, file.read_text()) == (125, "my notes\n")
    assert "is not a reproducer" in run.stderr


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--anonymize", "true"], "--anonymize is for --reproducer"),
        (["--sources=.", "true"], "--sources is for --replay"),
        (["--replay=a", "true"], "runs no program"),
        (["--replay=a", "--reproducer=b"], "needs a run of the program"),
        (["--replay=a", "--engine=gpu"], "needs the CPU engine"),
        (["--replay=a", "--blocks=1"], "--blocks does not go with --replay"),
        (["--replay=a", "--coverage=b"], "--coverage does not go with --replay"),
        (["--replay=a", "--sources=nowhere"], "needs a folder"),
    ],
)
def test_options_that_do_not_go_together(options, says, tmp_path):
    run = warpgrind(*options, cwd=tmp_path)
    assert run.status == 125
    assert says in run.findings[0]["message"]
