"""OpenMP's target regions and OpenACC, as GCC compiles them."""

import shutil
import subprocess
from pathlib import Path

import pytest

from harness import needs, warpgrind

SOURCE = Path(__file__).with_name("offload.c")
LINES = SOURCE.read_text().splitlines()
# ptxas would check the code for a GPU that it no longer knows.
FLAGS = ["-O2", "-g", "-fcf-protection=none", "-fno-stack-protector", "-no-pie"]
FLAGS += ["-foffload=nvptx-none", "-foffload-options=-Wa,--no-verify"]
HAS_COMPILER = shutil.which("nvptx-none-as")
pytestmark = needs(HAS_COMPILER, "GCC's offloading compiler")


@pytest.fixture(scope="module", params=["omp", "acc"])
def program(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("offload") / request.param
    language = {"omp": "-fopenmp", "acc": "-fopenacc"}[request.param]
    subprocess.run(["gcc", language, *FLAGS, SOURCE, "-o", path], check=True)
    return path


def grave(run):
    return [finding for finding in run.findings if finding["severity"] != "note"]


def test_a_correct_program_is_clean(program):
    run = warpgrind(program, "none")
    assert (run.status, run.stdout, grave(run)) == (0, "42080 16\n", [])
    assert run.report["launches"]["checked"] == 4 and "note[" not in run.stderr


@pytest.mark.parametrize(
    ("fault", "kind"), [("race", "race"), ("lanes", "race"), ("overrun", "out-of-bounds")]
)
def test_a_fault_is_found_at_its_line(program, fault, kind):
    run = warpgrind(program, fault)
    assert run.status == 66
    found = grave(run)[0]
    assert found["kind"] == kind and "a region of" in found["message"]
    assert {LINES[one["locations"][0]["line"] - 1].split("// ")[-1] for one in grave(run)} == {
        fault
    }
    assert kind != "race" or f"#pragma {program.name} atomic" in found["help"][0]
