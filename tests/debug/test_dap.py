"""--dap, as an editor uses it."""

import shutil

import pytest
from debugpy.common.messaging import MessageHandlingError
from sessions import AT, CASES, HERE, Editor, debuggable

from harness import build, warpgrind


def stopped_at(source, line, *words, **wish):
    editor = Editor()
    editor("setBreakpoints", source={"path": str(source)}, breakpoints=[{"line": line, **wish}])
    editor.start(debuggable(source), *words)
    assert editor.stopped() == "breakpoint"
    return editor


def test_steps_forwards_and_back():
    editor = stopped_at(CASES, AT["call_square"], "calls", condition="t == 6")
    assert editor.changed_breakpoints == [{"id": 1, "verified": True, "line": AT["call_square"]}]
    route = []
    for command in ("stepIn", "next", "stepOut", "next", "next", "stepBack"):
        assert editor.move(command) == "step"
        route.append(editor.line())
    marks = ["square", "square_return", "call_square", "call_next_odd", "call_library"]
    assert route == [AT[mark] for mark in [*marks, "call_next_odd"]]
    assert "Value returned is $1 = 36" in editor.output["console"]
    editor("setBreakpoints", source={"path": str(CASES)}, breakpoints=[])
    editor("continue", threadId=editor.thread)
    assert editor.wait_for("exited")["exitCode"] == 0
    editor.wait_for("terminated")
    assert editor.output["stdout"] == "3 1203 0\n"
    assert editor.quit() == 0


def test_variables_open():
    editor = stopped_at(HERE / "bodies.cu", 39, hitCondition="2")
    assert [frame["name"] for frame in editor.frames()] == ["energy", "measure"]
    body = editor.children(editor.scope("Locals")["body"])
    assert (body["tag"]["value"], body["phase"]["value"]) == ("-32", "SOLID")
    speed = editor.children(body["speed"])["x"]
    assert (speed["value"], speed["type"], speed["evaluateName"]) == ("16", "float", "body.speed.x")
    assert editor.scope("Locals", frame=1)["total"]["value"] == "<unwritten>"
    assert editor.children(editor.scope("Locals", frame=1)["bodies"])["mass"]["value"] == "1"
    assert editor.scope("Thread")["blockIdx"]["value"] == "{x = 1, y = 0, z = 0}"
    weights = editor.scope("Globals")["weights"]
    assert weights["indexedVariables"] == 12
    page = editor.children(weights, filter="indexed", start=2, count=2)
    assert {name: one["value"] for name, one in page.items()} == {"[2]": "3", "[3]": "7"}
    editor.quit()


def test_the_console_takes_expressions_and_commands():
    editor = stopped_at(CASES, AT["overrun"], "overrun")
    assert editor.type("n") == "16"
    assert editor.scope("Shared")["seen"]["value"] == "{9, 9, 9, 9}"
    assert "by thread 2 of block 0" in editor.type("who seen[2]")
    editor.type("last-write seen[2]")
    editor.wait_for("continued")
    assert editor.stopped() == "step"
    assert (editor.line(), editor.value("threadIdx.x")) == (AT["seen"], "2")
    with pytest.raises(MessageHandlingError, match="No symbol"):
        editor.value("next")
    with pytest.raises(MessageHandlingError, match="no request"):
        editor("setVariable")
    editor.quit()


def test_a_running_kernel_takes_breakpoints_and_pauses():
    editor = Editor()
    editor.start(debuggable(CASES), "endless", stopOnEntry=True)
    assert editor.stopped() == "entry"
    assert editor.output["stdout"] == "launching\n"
    editor("continue", threadId=editor.thread)
    editor("pause", threadId=editor.thread)
    assert editor.stopped() == "pause"
    editor("continue", threadId=editor.thread)
    editor("setFunctionBreakpoints", breakpoints=[{"name": "endless"}])
    assert editor.quit() == 125


def test_a_finding_in_host_code_has_its_frames():
    editor = Editor(debuggable(CASES), "invalid")
    editor("launch")
    editor("configurationDone")
    assert editor.stopped() == "exception"
    assert [one["name"] for one in editor("threads")["threads"]] == ["host code"]
    assert editor.line() == AT["invalid"]
    assert editor.quit() == 66


def test_findings_that_do_not_stop_are_shown_at_the_end():
    editor = Editor()
    editor("setExceptionBreakpoints", filters=[])
    editor.start(build(CASES, "-arch=sm_90"), "overrun")
    editor.wait_for("exited")
    assert "error[out-of-bounds]" in editor.output["console"]
    assert editor.quit() == 66


def test_a_source_file_is_compiled_and_then_lost(tmp_path):
    folder = tmp_path / "我的 kernels"
    folder.mkdir()
    text = "\ufeff// 注释\r\n__global__ void k(int *p) {\r\n  p[N] = 1;\r\n}\r\n"
    (folder / "a b.cu").write_text(text + "int main() { k<<<1, 1>>>(0); }\r\n", newline="")
    editor = Editor()
    with pytest.raises(MessageHandlingError, match="cannot open"):
        editor("launch", program="missing.cu")
    editor("launch", program="a b.cu", cwd=str(folder), nvccFlags="-DN=3")
    shutil.rmtree(folder)
    editor("configurationDone")
    assert editor.stopped() == "exception"
    frame = editor.frames()[0]
    listing = editor("source", sourceReference=frame["source"]["sourceReference"])["content"]
    assert frame["name"].endswith("a b.cu:3")
    assert listing.splitlines()[frame["line"] - 1].startswith("st.")
    assert editor.value("p") == "0x0"
    assert editor.quit() == 66


@pytest.mark.parametrize("text", ["run\r\n\r\n", "Content-Length: 3\r\n\r\n{{{", "Content-Le"])
def test_other_input_is_refused(text):
    run = warpgrind("--dap", input=text)
    assert (run.status, run.stdout) == (125, "")
    assert "not the Debug Adapter Protocol" in run.stderr
