"""Code runs only on a card that could run it, and without --device such a card is taken."""

import subprocess
from pathlib import Path

import pytest

from harness import NVCC, build, warpgrind

HERE = Path(__file__).parent
SOURCE = HERE / "targets.cu"


def built_for(*codes):
    """Each code is as in -gencode: sm_80 is machine code alone, and compute_80 is PTX alone."""
    flags = [f"-gencode=arch={code.replace('sm', 'compute')},code={code}" for code in codes]
    return build(SOURCE, *flags, "-lcuda")


def piece(kind, code):
    """A file of PTX, a cubin or a fatbin."""
    arch = code.replace("sm", "compute")
    return build(SOURCE, f"-{kind}", f"-gencode=arch={arch},code={code}")


@pytest.mark.parametrize(
    ("codes", "card", "code", "said"),
    [
        ("compute_75", 90, 75, None),
        ("compute_75 compute_120", 90, 75, None),
        ("sm_90 compute_120", 90, 90, None),
        ("compute_80 sm_90", 90, 90, None),
        ("sm_80", 80, 80, "--device=a100"),
        ("sm_86", 89, 86, "--device=rtx4090"),
        ("compute_100f", 100, 100, "--device=b200"),
        ("compute_120", 120, 120, "--device=rtx5090"),
        ("compute_103a", 103, 103, "10.3 with the limits of b200"),
    ],
)
def test_card_is_taken_to_suit_the_code(codes, card, code, said):
    run = warpgrind(built_for(*codes.split()), "ask", "own")
    assert (run.status, run.findings) == (0, [])
    assert f"card {card}\n" in run.stdout
    assert f"code for {code}\n" in run.stdout
    assert [said in remark for remark in run.report["remarks"]] == ([True] if said else [])


@pytest.mark.parametrize(("ptx", "card"), [(120, "rtx5090"), (80, "a100")])
def test_ptx_for_another_card_does_not_stand_in_for_machine_code(tmp_path, ptx, card):
    flags = [
        "-gencode=arch=compute_90,code=sm_90",
        f"-gencode=arch=compute_{ptx},code=compute_{ptx}",
    ]
    program = tmp_path / "no_lines"
    subprocess.run([NVCC, SOURCE, *flags, "-lcuda", "-o", program], check=True)
    assert f"card {ptx}\n" in warpgrind(program, "ask", "own").stdout
    run = warpgrind("--device=h100", program, "own")
    assert (run.status, set(run.kinds), "code for" in run.stdout) == (125, {"incomplete"}, False)
    assert f"--device={card}" in run.stderr


@pytest.mark.parametrize(
    ("code", "wrong", "right"),
    [
        ("compute_120", "h100", "rtx5090"),
        ("sm_80", "h100", "a100"),
        ("sm_86", "a100", "rtx4090"),
        ("compute_100f", "rtx5090", "b200"),
        ("compute_90a", "b200", "h100"),
    ],
)
def test_named_card_refuses_foreign_code(code, wrong, right):
    run = warpgrind(f"--device={wrong}", built_for(code), "own")
    assert (run.status, run.kinds, "code for" in run.stdout) == (66, ["invalid-launch"], False)
    assert code in run.findings[0]["message"]
    assert f"--device={right}" in run.findings[0]["help"][0]
    assert warpgrind(f"--device={right}", built_for(code), "own").status == 0


def test_hidden_refusal_is_not_clean():
    run = warpgrind("--device=h100", "--checks=race", built_for("compute_120"), "own")
    assert run.report["verdict"] == "incomplete"


def foreign_steps():
    pieces = [("ptx", "compute_120"), ("cubin", "sm_80"), ("fatbin", "compute_120")]
    loads = [(way, piece(*each)) for way in ("module", "library") for each in pieces]
    return [built_for("compute_120"), "own", *(word for load in loads for word in load)]


def test_foreign_code_fails_as_on_an_h100():
    run = warpgrind("--device=h100", *foreign_steps())
    assert run.stdout == (HERE / "targets.h100.txt").read_text()
    assert set(run.kinds) == {"invalid-launch", "api-error"}


@pytest.mark.parametrize("way", ["module", "library"])
def test_card_changes_for_loaded_code_until_the_program_asks(way):
    program, ptx = built_for("compute_75"), piece("ptx", "compute_120")
    run = warpgrind(program, "own", way, ptx, "ask")
    assert (run.status, "code for 120" in run.stdout, "card 120" in run.stdout) == (0, True, True)
    run = warpgrind(program, "ask", way, ptx)
    assert (run.status, run.kinds, "code for" in run.stdout) == (125, ["incomplete"], False)
    assert "--device=rtx5090" in run.stderr


def test_code_that_no_one_card_runs():
    run = warpgrind(built_for("compute_90a"), "own", "module", piece("ptx", "compute_120"))
    assert (run.status, run.kinds) == (66, ["api-error"])
