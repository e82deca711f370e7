"""Three ways to hold a debugging session: a script, a terminal, and an editor's protocol."""

import queue
import re
import subprocess

import pexpect
from debugpy.common import messaging

from harness import ROOT, TIMEOUT, WARPGRIND, build, warpgrind

HERE = ROOT / "tests/debug"
CASES = HERE / "cases.cu"
PROMPT = "(warpgrind) "
# The line of each mark in cases.cu.
AT = {
    mark: number
    for number, line in enumerate(CASES.read_text().splitlines(), 1)
    for mark in re.findall(r"// @(\w+)$", line)
}


def debuggable(source):
    return build(source, "-G", "-arch=sm_90", "--no-compress")


def line_of(answer):
    """The number of the last source line that an answer shows."""
    return int(re.findall(r"(?m)^(\d+) {3,}", answer)[-1])


def value_of(answer):
    found = re.fullmatch(r"\$\d+ = (.*)\n", answer)
    assert found, answer
    return found[1]


def script(commands, *arguments, **settings):
    """Pipes in commands, in which @mark is a line of cases.cu. Gives their answers and the run."""
    commands = [re.sub(r"(?<= )@(\w+)", lambda mark: str(AT[mark[1]]), one) for one in commands]
    run = warpgrind("--debug", *arguments, input="\n".join([*commands, "quit\n"]), **settings)
    answers = [part.split("\n", 1)[1] for part in run.stderr.split(PROMPT)[1:-1]]
    assert len(answers) == len(commands), run.stderr
    return answers, run


class Terminal:
    """warpgrind --debug on a pseudo-terminal."""

    def __init__(self, *arguments):
        self.child = pexpect.spawn(
            str(WARPGRIND),
            ["--debug", *map(str, arguments)],
            encoding="utf-8",
            timeout=TIMEOUT,
            dimensions=(24, 200),
        )
        self.child.delaybeforesend = None
        self.greeting = self.read()

    def read(self):
        self.child.expect_exact(PROMPT)
        # The prompt is written before the terminal is taken out of its line mode.
        assert self.child.waitnoecho()
        return self.child.before.replace("\r", "")

    def __call__(self, keys):
        """Types a line, and gives the answer."""
        self.child.sendline(keys)
        self.child.expect_exact("\n")
        return self.read()

    def value(self, expression):
        return value_of(self(f"print {expression}"))

    def quit(self):
        """Types Ctrl-D, and gives the exit status."""
        self.child.sendeof()
        self.child.expect(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus


class Editor:
    """warpgrind --dap behind debugpy's client of the Debug Adapter Protocol."""

    def __init__(self, *arguments):
        self.process = subprocess.Popen(
            [WARPGRIND, "--dap", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        )
        self.events = queue.Queue()
        self.output = {"stdout": "", "stderr": "", "console": ""}
        self.changed_breakpoints = []
        self.thread = None
        self.channel = messaging.JsonMessageChannel(
            messaging.JsonIOStream.from_process(self.process),
            messaging.MessageHandlers(event=self.events.put),
        )
        self.channel.start()
        self.abilities = self("initialize", adapterID="warpgrind", linesStartAt1=True)
        self.wait_for("initialized")

    def __call__(self, command, **arguments):
        return self.channel.request(command, arguments)

    def wait_for(self, name):
        while True:
            event = self.events.get(timeout=TIMEOUT)
            if event.event == "output":
                self.output[event.body["category"]] += event.body["output"]
            elif event.event == "breakpoint":
                self.changed_breakpoints.append(event.body["breakpoint"])
            else:
                assert event.event == name, self.output
                return event.body

    def stopped(self):
        """Waits for a stop, and gives its reason."""
        stop = self.wait_for("stopped")
        self.thread = stop["threadId"]
        return stop["reason"]

    def start(self, program, *words, **more):
        self("launch", program=str(program), args=words, **more)
        self("configurationDone")

    def move(self, command):
        self(command, threadId=self.thread)
        return self.stopped()

    def frames(self):
        return self("stackTrace", threadId=self.thread)["stackFrames"]

    def line(self):
        return self.frames()[0]["line"]

    def choose(self, name):
        """Picks a thread from the editor's list."""
        threads = self("threads")["threads"]
        (self.thread,) = [one["id"] for one in threads if one["name"].startswith(name + ",")]

    def value(self, expression, context="watch"):
        frame = self.frames()[0]["id"]
        return self("evaluate", expression=expression, frameId=frame, context=context)["result"]

    def type(self, command):
        return self.value(command, "repl")

    def children(self, parent, **paging):
        found = self("variables", variablesReference=parent["variablesReference"], **paging)
        return {one["name"]: one for one in found["variables"]}

    def scope(self, name, frame=0):
        scopes = self("scopes", frameId=self.frames()[frame]["id"])["scopes"]
        return self.children(next(one for one in scopes if one["name"] == name))

    def watch(self, expression):
        about = self("dataBreakpointInfo", name=expression, frameId=self.frames()[0]["id"])
        wish = {"dataId": about["dataId"], "accessType": "write"}
        assert self("setDataBreakpoints", breakpoints=[wish])["breakpoints"][0]["verified"]

    def quit(self):
        self("disconnect")
        return self.process.wait(TIMEOUT)
