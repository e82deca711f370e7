"""The manual agrees with the code."""

import re
import subprocess
import sys

from harness import BUILD, ROOT


def test_the_list_of_calls_is_current():
    made = subprocess.check_output([sys.executable, ROOT / "tools/list_calls.py"], text=True)
    assert (ROOT / "docs/calls.md").read_text() == made, "run tools/list_calls.py > docs/calls.md"


def test_instructions_are_those_of_the_decoder():
    """If not, run `build/tests/instructions_page > docs/instructions.md`."""
    made = subprocess.check_output([BUILD / "tests/instructions_page"], text=True)
    assert (ROOT / "docs/instructions.md").read_text() == made


def test_every_kind_is_explained():
    kinds = re.findall(r'(?m)^KIND\(\w+, "([a-z-]+)"', (ROOT / "src/finding/kinds.def").read_text())
    page = (ROOT / "docs/findings.md").read_text()
    assert len(kinds) > 20
    assert [
        kind for kind in kinds if f"# {kind}\n" not in page and f"| `{kind}` |" not in page
    ] == []


def test_links():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        prose = re.sub(r"```(?s:.*?)```|(?m:^    .*)", "", page.read_text())
        for target in re.findall(r"\]\(([^)#:]+)[)#]", prose):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
