#!/usr/bin/env python3
"""Prints docs/calls.md, from the tables in src/cuda. It needs only the C preprocessor."""

import re
import subprocess
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

INTRODUCTION = """\
# Calls

These are the CUDA calls that warpgrind serves on the CPU, and what it does with their flags. Any
other call is refused by name when the program reaches it, and the check is incomplete. On a
[GPU](gpu.md), every call of the driver works.

`tools/list_calls.py > docs/calls.md` makes this page from the tables in `src/cuda/table`;
[Adding a call](adding-a-call.md) has the recipe.

"Order" says what a call is taken to wait for, which decides the races between streams that are
reported. A blocking copy runs in the default stream, and the host waits for it or not as the kinds
of memory say. Each call's per-thread forms (`_ptsz`, `_ptds`) are served too."""

ORDERS = {
    "NO_WAIT": "",
    "IN_STREAM": "In its stream",
    "BLOCKING_COPY": "Blocking copy",
    "PEER_COPY": "Ordered with all work of the devices",
    "HOST_FUNCTION": "In the stream; tells the host only when it runs",
    "ASKS": "Tells the host only if the answer is yes",
    "WAITS_FOR_STREAM": "The host waits for the stream",
    "WAITS_FOR_EVENT": "The host waits for the event",
    "WAITS_FOR_DEVICE": "The host waits for the device",
}

FATES = {
    "MODELLED": "Modelled",
    "HARMLESS": "Harmless",
    "MISSED": "Misses",
    "INCOMPLETE": "Incomplete",
    "UNSUPPORTED": "Refused",
}

FLAGS_INTRODUCTION = """\
A value that is not listed fails with the error that an H100 gives, and is reported. The driver's
names for the same values are treated alike. A listed value has one of these fates:

| Fate | Meaning |
|---|---|
| Modelled | It does what it does on a GPU |
| Harmless | It is ignored, and the note says why no result depends on it |
| Misses | A correct program runs as on a GPU. The note names the bug that is not found |
| Incomplete | The call succeeds. The note says when the check becomes incomplete |
| Refused | The call fails, and the check is incomplete |"""


@dataclass
class Prototype:
    name: str
    result: str
    parameters: str  # as in C, without the parentheses
    version: str = ""  # of a driver's function


def split(text: str) -> list[str]:
    """At the commas that are outside brackets and strings."""
    parts, depth = [""], 0
    for token in re.findall(r'"[^"]*"|.', text, re.DOTALL):
        depth += (token in ("(", "{")) - (token in (")", "}"))
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [" ".join(part.split()) for part in parts]


def rows(table: str, macro: str) -> list[list[str]]:
    """The columns of each row. A row goes on in the indented lines that follow it."""
    text = (SOURCE / table).read_text()
    return [split(row) for row in re.findall(rf"(?m)^{macro}\((.*(?:\n .*)*)\)$", text)]


def declared(pairs: str) -> str:
    return ", ".join(" ".join(pair) for pair in re.findall(r"\(([^(),]+), (\w+)\)", pairs))


def runtime_prototypes() -> list[Prototype]:
    table = "cuda/table/runtime.def"
    calls = [Prototype(row[0], "Status", declared(row[4])) for row in rows(table, "RUNTIME")]
    return calls + [Prototype(r[1], r[0], declared(r[2])) for r in rows(table, "RUNTIME_VALUE")]


def driver_prototypes() -> list[Prototype]:
    table = rows("cuda/table/driver.def", "DRIVER")
    return [Prototype(row[0], "Status", declared(row[5]), row[1]) for row in table]


def library_prototypes(library: str) -> list[Prototype]:
    """A library's calls come in families, one for each precision, so macros define them."""
    folder = SOURCE / "cuda/libraries"
    files = [*folder.glob(f"{library}.c"), *sorted(folder.glob(f"{library}/*.c"))]
    command = ["cc", "-E", "-P", "-D_GNU_SOURCE", f"-I{SOURCE}", *map(str, files)]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    found = re.findall(rf"(\w+Status|StyleValue) ({library}[A-Z]\w+) ?\(([^{{;]*)\) {{", text)
    return [Prototype(name, result, parameters) for result, name, parameters in found]


def table(*lines: list[str]) -> str:
    heading, *body = ["| " + " | ".join(line) + " |" for line in lines]
    return "\n".join([heading, "|---" * len(lines[0]) + "|", *body]).replace("|  |", "| |")


def names(prototypes: list[Prototype]) -> str:
    """The precisions of a routine share one entry, such as `cublas[CDSZ]gemm`."""
    letters = defaultdict(set)
    for name in {call.name.removesuffix("_64").removesuffix("_v2") for call in prototypes}:
        match = re.fullmatch(r"(cublas|cusolverDn|cusparse)([SDCZH])([a-z].*)", name)
        start, letter, rest = match.groups() if match else (name, "", "")
        letters[start, rest].add(letter)
    entries = []
    for (start, rest), found in letters.items():
        choice = "".join(sorted(found))
        entries.append(f"`{start}[{choice}]{rest}`" if choice[1:] else f"`{start}{choice}{rest}`")
    return textwrap.fill(", ".join(sorted(entries)) + ".", 100)


def runtime_section() -> str:
    orders = {row[0]: ORDERS[row[3]] for row in rows("cuda/table/runtime.def", "RUNTIME")}
    public = sorted(call.name for call in runtime_prototypes() if call.name[0] != "_")
    return table(["Call", "Order"], *([f"`{name}`", orders.get(name, "")] for name in public))


def driver_section() -> str:
    served = [
        [f"`{row[0]}`", ORDERS[row[4]]]
        for row in rows("cuda/table/driver.def", "DRIVER")
        if row[6] != "REFUSED" and row[0] != "cuGetExportTable"
    ]
    return table(["Call", "Order"], *served)


def text_of(literals: str) -> str:
    return "".join(re.findall(r'"([^"]*)"', literals))


def flag_sections() -> list[str]:
    options = "cuda/table/options.def"
    sections = []
    for name, noun, calls in rows(options, "OPTIONS"):
        members = [row for row in rows(options, "OPTION") if row[0] == name]
        lines = [[f"`{row[1]}`", FATES[row[3]], text_of(row[4])] for row in members]
        sections.append("### " + text_of(noun)[0].upper() + text_of(noun)[1:])
        sections.append("For " + ", ".join(f"`{call}`" for call in text_of(calls).split()) + ".")
        sections.append(table(["Value", "Fate", "Note"], *lines))
    others = [
        [text_of(what), FATES[fate], text_of(note)] for what, fate, note in rows(options, "IGNORED")
    ]
    return [*sections, "### Other calls and parameters", table(["What", "Fate", "Note"], *others)]


def page() -> str:
    sections = [
        INTRODUCTION,
        "## The runtime",
        runtime_section(),
        "## The driver",
        "`cuda.h` turns a name such as `cuMemAlloc` into its newest form, here `cuMemAlloc_v2`.",
        driver_section(),
        "## cuBLAS",
        "Each routine runs in its handle's stream, on OpenBLAS, which must be installed. One that\n"
        "returns a number to the host waits for that stream.\n"
        "The forms that end in `_64` are served too.",
        names(library_prototypes("cublas")),
        "## cuFFT",
        names(library_prototypes("cufft")),
        "## cuSOLVER",
        "These run on the LAPACK of OpenBLAS.",
        names(library_prototypes("cusolver")),
        "## cuSPARSE",
        "Matrices may be CSR, CSC or COO.",
        names(library_prototypes("cusparse")),
        "## cuRAND",
        "These run on NVIDIA's own host generators, so their numbers are those of a GPU. The\n"
        "library's other calls, such as those that set a seed, are left as they are.",
        names(library_prototypes("curand")),
        "## Flags and attributes",
        FLAGS_INTRODUCTION,
        *flag_sections(),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    print(page(), end="")
