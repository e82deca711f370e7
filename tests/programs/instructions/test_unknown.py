"""What the decoder does not know makes the check incomplete, but only if a thread reaches it."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, warpgrind

RUN_LINE = [sys.executable, "-B", Path(__file__).with_name("run_line.py")]
UNKNOWN = [
    ("frobnicate.b32 word, word", "the instruction frobnicate.b32"),
    ("add.novel.u32 word, word, 1", "the qualifier .novel"),
    ("ld.global.L2::novel.u32 word, [at]", "the qualifier .L2::novel"),
    ("ld.param.novel.u64 at, [data]", "the qualifier .novel"),
    ("st.global.nc.u32 [at], word", "the qualifier .nc"),
    ("prefetch.global.novel [at]", "the qualifier .novel"),
    ("fence.proxy.novel", "the qualifier .novel"),
    ("bar.sync.novel 0", "the qualifier .novel"),
    ("bra.novel end", "the qualifier .novel"),
    ("mov.u32 word, %clockwork", "the special register %clockwork"),
]


@pytest.mark.parametrize(("line", "named"), UNKNOWN)
def test_cpu_engine_names_it(line, named):
    run = warpgrind(*RUN_LINE, line)
    assert (run.status, run.kinds) == (125, ["incomplete"]), run.stderr
    assert named in run.findings[0]["message"]


def test_code_that_is_not_reached_does_not_matter():
    run = warpgrind(*RUN_LINE, "; ".join(f"@never {line}" for line, _ in UNKNOWN))
    assert (run.status, run.findings) == (0, []), run.stderr


@pytest.mark.parametrize("line", [*(line for line, _ in UNKNOWN), "mov.u32 word, %pm0"])
def test_gpu_engine_leaves_it_to_the_cpu(line, tmp_path):
    def is_instrumented(text):
        module = tmp_path / "module.ptx"
        module.write_text(
            ".version 8.7\n.target sm_90\n.entry k(.param .u64 data) {"
            f".reg .b64 at; .reg .b32 word; {text}; end: ret; }}"
        )
        rewrite = [BUILD / "tests/rewrite", module, "31"]
        return b".entry" in subprocess.run(rewrite, capture_output=True, check=True).stdout

    assert is_instrumented("add.u32 word, word, 1")
    assert not is_instrumented(line)
