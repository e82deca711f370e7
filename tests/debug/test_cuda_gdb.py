"""The commands of sessions with cuda-gdb 13.0 on an H100 give the same stops and values here."""

import re

import pytest
from sessions import HERE, debuggable, line_of, script


def values_in(answer):
    """nvcc makes a base class into a member, which cuda-gdb shows as such."""
    return [re.sub(r"__b_\d+(\w+)", r"<\1>", text) for text in re.findall(r"\$\d+ = (.*)", answer)]


@pytest.mark.parametrize("record", sorted(HERE.glob("*.h100.txt")), ids=lambda path: path.name)
def test_record(record):
    steps = [part.split("\n", 1) for part in record.read_text().split("(cuda-gdb) ")[1:]]
    program = debuggable(HERE / f"{record.name.split('.')[0]}.cu")
    answers = script([command for command, _ in steps], program)[0]
    compared = 0
    for (command, theirs), ours in zip(steps, answers, strict=True):
        if lines := re.findall(r"(?m)^(\d+)\t", theirs):
            assert line_of(ours) == int(lines[-1]), command
        if command == "backtrace":
            assert re.findall(r"\.cu:\d+", ours) == re.findall(r"\.cu:\d+", theirs)
        # It cannot print a base's member, nor through a pointer whose register has been reused.
        if values_in(theirs):
            assert values_in(ours) == values_in(theirs), command
            compared += 1
    assert compared >= 5
