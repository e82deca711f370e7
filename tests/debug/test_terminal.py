"""Keys and signals on a terminal."""

import signal

import pexpect
from sessions import AT, CASES, Terminal, debuggable, line_of

UP, LEFT, TAB, CTRL_A = "\x1b[A", "\x1b[D", "\t", "\x01"


def test_lines_are_edited_recalled_completed_and_repeated():
    type_in = Terminal(debuggable(CASES), "calls")
    assert line_of(type_in("start")) == AT["calls"]
    assert line_of(type_in("next")) == AT["call_square"]
    assert line_of(type_in("")) == AT["call_next_odd"]
    assert type_in(f"13{LEFT}2{CTRL_A}print ") == "$1 = 123\n"
    assert type_in(f"{UP} + 1") == "$2 = 124\n"
    assert type_in("") == ""
    assert line_of(type_in(f"reverse-n{TAB}2")) == AT["calls"]
    assert type_in.quit() == 125


def test_ctrl_c_stops_a_kernel_and_drops_a_line():
    type_in = Terminal(debuggable(CASES), "endless")
    type_in("start")
    type_in.child.sendline("continue")
    type_in.child.expect_exact("\n")
    while not type_in.child.getecho():
        pass
    type_in.child.sendintr()
    stop = type_in.read()
    assert "Interrupted" in stop
    assert line_of(stop) == AT["endless"]
    type_in.child.send("quit")
    type_in.child.expect_exact("quit")
    type_in.child.sendintr()
    type_in.read()
    assert type_in.value("blockDim.x") == "32"
    assert type_in.quit() == 125


def test_the_program_reads_the_terminal():
    type_in = Terminal(debuggable(CASES), "input")
    type_in.child.sendline("start")
    type_in.child.expect_exact("\n")
    while not type_in.child.getecho():
        pass
    type_in.child.sendline("41")
    assert "read 41\n" in type_in.read()
    assert "exited with status 0" in type_in("continue")
    assert type_in.quit() == 0


def test_a_signal_at_the_prompt_still_gives_the_report():
    type_in = Terminal(debuggable(CASES), "overrun")
    type_in("run")
    type_in.child.kill(signal.SIGTERM)
    type_in.child.expect(pexpect.EOF)
    assert " 1 error in " in type_in.child.before
