"""PyTorch and Triton. Importing them is slow, so one run of `pytest --warpgrind` holds every check.

The checks are in the files named check_*.py. One that takes `fixed` has a bug unless that is true.
Each line of its docstring must then be in its findings.
"""

import ast
import importlib.util
import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import needs, warpgrind

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("check_*.py"))
CHECKS = [
    node
    for path in FILES
    for node in ast.parse(path.read_text()).body
    if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")
]
BUGS = [check for check in CHECKS if "fixed" in [one.arg for one in check.args.args]]

pytestmark = needs(all(map(importlib.util.find_spec, ["torch", "triton"])), "PyTorch and Triton")


def environment(folder):
    caches = ["TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR"]
    return {**os.environ, **{name: str(folder / name) for name in caches}}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pytorch")
    command = [sys.executable, "-m", "pytest", "--warpgrind", f"--junitxml={folder}/tests.xml"]
    run = warpgrind(
        "--warnings-as-errors", "--devices=2", *command, *FILES, env=environment(folder)
    )
    failures = {}
    for case in ElementTree.parse(folder / "tests.xml").iter("testcase"):
        failures[case.get("name")] = "".join(part.text or part.tag for part in case)
    return run, failures


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
def test_what_is_correct_passes(session, check):
    _, failures = session
    own = [name for name in failures if name.split("[")[0] == check.name and "[bug]" not in name]
    assert own
    assert "".join(failures[name] for name in own) == ""


@pytest.mark.parametrize("check", BUGS, ids=lambda check: check.name)
def test_a_bug_fails_its_test(session, check):
    _, failures = session
    said = " ".join(failures[f"{check.name}[bug]"].split())
    for line in ast.get_docstring(check).splitlines():
        assert line in said
    assert not re.search("cuda[A-Z]|blockIdx|__syncthreads", said)


def test_the_whole_run(session):
    run, _ = session
    assert run.status == 66
    assert run.report["launches"]["host_operators"] > 100
    assert "PyTorch operators computed on the host" in run.stderr
    assert run.report["remarks"] == []
    gaps = [f["message"] for f in run.findings if f["kind"] == "incomplete"]
    assert len(gaps) == 1 and "only for GPUs" in gaps[0]
    notes = [
        f["kind"] for f in run.findings if f["severity"] == "note" and f["kind"] != "incomplete"
    ]
    assert notes == ["autotuning"]
    facts = [finding["facts"] for finding in run.findings if finding["kind"] == "out-of-bounds"]
    assert ("rows", "(8, 100)", "[8, 0]") in [
        (fact.get("tensor"), fact.get("shape"), fact.get("index")) for fact in facts
    ]


def test_operators_alone_are_no_check_and_an_untried_version_is_named(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import _warpgrind.for_torch\n"
        "_warpgrind.for_torch.TESTED = ('1.0',)\n"
        "import torch\n"
        "print(torch.ones(8, device='cuda').sum().item())\n"
    )
    run = warpgrind("--seed=1", sys.executable, script)
    assert (run.status, run.stdout) == (125, "8.0\n")
    assert run.kinds == ["untested-version", "incomplete"]
    assert "no kernel was checked" in run.stderr
