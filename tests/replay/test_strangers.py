"""Replaying a file that somebody else has written."""

import re
import subprocess
import time
from pathlib import Path

import pytest
from reproducers import sealed

from harness import WARPGRIND, warpgrind

BUFFER = 0x100000000
HEAD = """finding kind=out-of-bounds severity=error
run checks=95
card arch=90 multiprocessors=4 threads=2048 blocks=32 shared=233472 reserved-shared=1024
launch kernel={kernel} grid=1,1,1 block=1,1,1 heap-limit=1000000 stack-limit=1024 at=1
place call=cudaLaunchKernel{place}
buffer address=0x100000000 size={size}
{more}ptx
"""
OVERRUN = f"st.global.u32 [{BUFFER + 4096}], 1;"
FOREVER = (
    f".reg .b64 n; mov.u64 n, 0; more: add.u64 n, n, 1; st.global.u64 [{BUFFER}], n; bra more;"
)


@pytest.fixture
def forge(tmp_path):
    def write(body, *, kernel="k", before="", place="", more="", size=4096):
        ptx = f".version 8.0\n.target sm_90\n{before}\n.entry {kernel}() {{\n{body}\nret; }}"
        head = HEAD.format(kernel=kernel, place=place, more=more, size=size)
        file = tmp_path / "stranger.wgr"
        file.write_bytes(sealed(head + "".join(f"| {line}\n" for line in ptx.split("\n"))))
        return file

    return write


def in_buffer(text):
    data = text.encode() + b"\0"
    return f"bytes address={BUFFER} size={len(data)}\n| {data.hex()}\n"


def call(name, *arguments):
    """An external function and a call of it. Each argument is its width and its value."""
    names = [f"a{i}" for i in range(len(arguments))]
    params = [f".param .b{bits} {name}" for name, (bits, _) in zip(names, arguments, strict=True)]
    stores = [f"st.param.b{b} [{n}], {v};" for n, (b, v) in zip(names, arguments, strict=True)]
    declaration = f".extern .func (.param .b32 r) {name}({', '.join(params)});"
    body = f"{'; '.join(params)}; .param .b32 r; {' '.join(stores)}"
    return declaration, f"{{ {body} call (r), {name}, ({', '.join(names)}); }}"


def all_reports(file, *options):
    names = {kind: file.with_suffix(f".{kind}") for kind in ("html", "sarif")}
    run = warpgrind(
        *options, *(f"--{kind}={path}" for kind, path in names.items()), "--replay", file
    )
    return (
        run,
        run.stdout + run.stderr + str(run.report) + names["sarif"].read_text(),
        names["html"].read_text(),
    )


def test_the_processes_own_addresses_lead_nowhere(forge):
    """Under setarch -R its code is at 0x555555554000, and its stack ends at 0x7ffffffff000."""
    code, stack = 0x555555554000, 0x7FFFFFFFE000
    declaration, copy = call(
        "__cudaCDP2MemcpyAsync", (64, BUFFER), (64, code), (64, 4), (32, 4), (64, 0)
    )
    printf, show = call("vprintf", (64, code + 1), (64, 0))
    claimed = f"host address={code} size=4096\nhost address={stack} size=4096\n"
    body = f"st.global.u64 [{stack}], 0;\n{show}\n{copy}"
    file = forge(body, before=declaration + printf, more=claimed)
    command = ["setarch", "-R", WARPGRIND, "--replay", file]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stdout) == (66, ""), run.stderr
    assert "error[host-pointer]" in run.stderr
    assert "cudaMemcpyAsync" in run.stderr
    assert "signal" not in run.stderr


def test_it_cannot_call_the_hosts_functions(forge, tmp_path):
    declaration, body = call("mkdir", (64, BUFFER), (32, 0o755))
    run = warpgrind("--replay", forge(body, before=declaration, more=in_buffer(f"{tmp_path}/made")))
    assert (run.status, (tmp_path / "made").exists()) == (125, False)
    assert "the device function mkdir" in run.stderr


@pytest.mark.parametrize("way", ["{folder}/diary.cu", "diary.cu", "../diary.cu"])
def test_no_file_that_it_names_is_read(way, forge, tmp_path):
    (tmp_path / "diary.cu").write_text("dear diary\n" * 3)
    (tmp_path / "shared").mkdir()
    path = way.format(folder=tmp_path)
    file = forge(f".loc 1 2 1\n{OVERRUN}", before=f'.file 1 "{path}"', place=f" file={path} line=2")
    for options in ([], [f"--sources={tmp_path}/shared"]):
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            run, text, page = all_reports(file, *options)
        assert run.kinds == ["out-of-bounds"]
        assert "dear diary" not in text + page
    assert "dear diary" in all_reports(file, f"--sources={tmp_path}")[1]


def test_its_text_stays_text(forge):
    evil = "<script>x</script>\x1b]0;title\x07\u202e\nwarpgrind: no errors"
    escaped = "".join(f"\\{byte:03o}" for byte in evil.encode())
    printf, show = call("vprintf", (64, BUFFER), (64, 0))
    file = forge(
        f".loc 1 2 1\n{show}\n{OVERRUN}",
        before=f'{printf}\n.file 1 "{escaped}"',
        place=" file=<img%20src=x> line=1 function=\u202e<b>",
        more=in_buffer(evil),
    )
    run, text, page = all_reports(file)
    assert run.kinds == ["out-of-bounds"]
    assert "title" in run.stdout
    assert not re.search("[\x1b\x07\u202e]", run.stdout + run.stderr + page)
    assert not re.search("(?m)^warpgrind: no errors", run.stderr)
    assert not re.search("<script>x|<img", page)
    assert "\x1b" not in text


def test_a_name_that_demangles_for_ever(forge):
    """Each parameter is a pair of the one before, so the last has 2^35 parts."""
    digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    name = "_Z1k1pIiiE" + "".join(f"S_IS{digit}_S{digit}_E" for digit in digits[:35])
    run = warpgrind("--replay", forge(OVERRUN, kernel=name))
    assert re.match(r"k\S{,9} writes", run.findings[0]["message"])


def test_endless_output_and_endless_running_are_cut(forge):
    printf, show = call("vprintf", (64, BUFFER), (64, 0))
    body = f".reg .b32 n; .reg .pred p; mov.u32 n, 0; more: {show} add.u32 n, n, 1;"
    body += "setp.lt.u32 p, n, 600; @p bra more;"
    run = warpgrind("--replay", forge(body, before=printf, more=in_buffer("%4000%" + "x" * 3000)))
    assert run.stdout.endswith("(the rest is left out)\n")
    assert len(run.stdout) < (1 << 20) + 100
    run = warpgrind("--timeout=0.2", "--replay", forge(FOREVER))
    assert "stopped after 0.2 s" in run.stderr
    assert run.report["verdict"] != "clean"


def test_its_memory_is_bounded(forge):
    body = f""".reg .b64 at; mov.u64 at, {BUFFER};
        more: st.global.u32 [at], 1; add.u64 at, at, 4096; bra more;"""
    run = warpgrind("--replay-memory=64", "--replay", forge(body, size=1 << 32))
    assert run.status == 125
    assert "more than 64 MiB" in run.findings[0]["message"]


def test_the_process_is_confined(forge):
    with subprocess.Popen([WARPGRIND, "--replay", forge(FOREVER)], stderr=subprocess.PIPE) as run:
        status = ""
        while "Seccomp:\t2" not in status or "NoNewPrivs:\t1" not in status:
            assert run.poll() is None
            time.sleep(0.01)
            children = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
            status = "".join(Path(f"/proc/{pid}/status").read_text() for pid in children)
        files = [path.readlink().name for path in Path(f"/proc/{children[0]}/fd").iterdir()]
        run.terminate()
    assert len(files) == 3
    assert sum(name.startswith("journal-") for name in files) == 1
