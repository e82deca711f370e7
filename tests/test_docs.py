"""The manual agrees with the code."""

import re
import subprocess

from harness import BUILD, ROOT


def support_table():
    section = (ROOT / "docs/support.md").read_text().split("| Prefix | Endings |")[1]
    rows = re.findall(r"(?m)^\| `?(\w+)`? \| (.*) \|$", section.split("\n\n")[0])
    return {prefix: endings.split(", ") for prefix, endings in rows}


def test_calls_are_those_that_the_library_serves():
    listed = {prefix + end for prefix, ends in support_table().items() for end in ends}
    symbols = subprocess.check_output(
        ["nm", "-D", BUILD / "lib/warpgrind/libwarpgrind.so"]
    ).decode()
    # Calls that only refuse are weak symbols.
    served = set(re.findall(r"(?m) T (cu[A-Za-z0-9]+)(?:_v\d+)?$", symbols)) - {"cuGetExportTable"}
    assert listed == served


def test_instructions_are_those_of_the_decoder():
    """If not, run `build/tests/instructions_page > docs/instructions.md`."""
    made = subprocess.check_output([BUILD / "tests/instructions_page"], text=True)
    assert (ROOT / "docs/instructions.md").read_text() == made


def test_every_kind_is_explained():
    kinds = re.findall(r'(?m)^    \{"([a-z-]+)", ', (ROOT / "src/finding/kind.c").read_text())
    page = (ROOT / "docs/findings.md").read_text()
    assert len(kinds) > 20
    assert [
        kind for kind in kinds if f"# {kind}\n" not in page and f"| `{kind}` |" not in page
    ] == []


def test_links():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
