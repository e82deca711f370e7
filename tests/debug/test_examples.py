"""The cause of each example is found in a terminal, and through an editor's protocol."""

import pytest
from sessions import Editor, Terminal, debuggable, line_of

from harness import ROOT


def example(name):
    return debuggable(ROOT / f"examples/{name}.cu")


def test_stencil_in_a_terminal():
    type_in = Terminal(ROOT / "examples/stencil.cu")
    assert '"run" starts' in type_in.greeting
    stop = type_in("run")
    assert "error[out-of-bounds]" in stop
    assert line_of(stop) == 15
    assert "thread 2 of block 0" in type_in("thread 2")
    assert type_in.value("g - R") == "-1"
    assert type_in.value("in[g - R]") == "<out of bounds>"
    assert "in[-1] is out of bounds" in type_in("who")
    write = type_in("last-write g")
    assert "Old value = <unwritten>\nNew value = 2\n" in write
    assert line_of(write) == 8
    assert type_in.quit() == 66


def test_pi_in_a_terminal():
    type_in = Terminal(example("pi"))
    assert "[Launch 1, thread 0 of block 1]" in type_in("run")
    type_in("thread 9")
    assert (type_in.value("i"), type_in.value("blockIdx.x")) == ("9", "1")
    write = type_in("last-write hits[i]")
    assert "by thread 9 of block 0" in write
    assert line_of(write) == 16
    assert (type_in.value("i"), type_in.value("blockIdx.x")) == ("9", "0")
    assert "[Launch 1, thread 0 of block 1]" in type_in("finding")
    assert "earlier access of the race:\n[Launch 1, thread 0 of block 0]" in type_in("other")
    assert "later access of the race:\n[Launch 1, thread 0 of block 1]" in type_in("other")
    assert type_in.quit() == 66


def test_mirror_in_a_terminal():
    type_in = Terminal(example("mirror"))
    assert line_of(type_in("run")) == 11
    writer = type_in.value("t")
    assert line_of(type_in("other")) == 16
    assert type_in.value("N - 1 - t") == writer
    assert type_in.value("power[N - 1 - t]") == "<unwritten>"
    assert "threads 256-511: not started" in type_in("info threads")
    assert "had not started" in type_in("thread 500")
    assert type_in.value("N - 1 - t") == "11"
    write = type_in("last-write power[N - 1 - t]")
    assert "by thread 11 of block 0" in write
    assert line_of(write) == 11
    assert type_in.quit() == 66


def test_xor_in_a_terminal():
    type_in = Terminal(example("xor"))
    stop = type_in("run")
    assert "error[uninitialized]" in stop
    assert line_of(stop) == 13
    type_in("thread 3")
    assert type_in.value("row * WIDTH + column") == "81923"
    answer = type_in("who in[row * WIDTH + column]")
    assert "Nothing has written" in answer
    assert "at byte 327692" in answer
    assert "xor.cu:27: bytes 0 to 278527" in answer
    assert line_of(type_in("last-write parity[threadIdx.x]")) == 13
    assert type_in.value("row") == "4"
    assert type_in.value("in[row * WIDTH + column]") == str((4 * 16384 + 3) % 251)
    assert type_in.quit() == 66


@pytest.mark.parametrize(
    ("name", "line", "thread", "index", "value", "written", "write_line", "writer"),
    [
        ("stencil", 15, "thread 2 of block 0", "g - R", "-1", "g", 8, "2 0"),
        ("pi", 16, "thread 9 of block 1", "i", "9", "hits[i]", 16, "9 0"),
        ("mirror", 11, "thread 280 of block 0", "N - 1 - t", "231", "power[231]", 11, "231 0"),
        ("xor", 13, "thread 3 of block 0", "row * WIDTH + column", "81923", "parity[3]", 13, "3 0"),
    ],
)
def test_in_an_editor(name, line, thread, index, value, written, write_line, writer):
    editor = Editor()
    editor.start(example(name))
    assert editor.stopped() == "exception"
    assert editor("exceptionInfo", threadId=editor.thread)["exceptionId"].startswith("error[")
    assert editor.frames()[0]["source"]["path"] == str(ROOT / f"examples/{name}.cu")
    assert editor.line() == line
    editor.choose(thread)
    assert editor.value(index) == value
    editor.watch(written)
    assert editor.move("reverseContinue") == "data breakpoint"
    assert editor.line() == write_line
    assert f"{editor.value('threadIdx.x')} {editor.value('blockIdx.x')}" == writer
    assert editor.quit() == 66
