"""--check-frameworks makes errors of what is otherwise a framework's own affair."""

from pathlib import Path

from harness import build, warpgrind


def test_check_frameworks():
    program = build(Path(__file__).with_name("kokkos.cu"), "--extended-lambda")
    usual = warpgrind(program, "its_own_races")
    assert usual.status == 0
    assert {(one["severity"], one["facts"]["framework"]) for one in usual.findings} == {
        ("note", "Kokkos")
    }
    strict = warpgrind("--check-frameworks", program, "its_own_races")
    assert strict.status == 66 and "error[race]" in strict.stderr
