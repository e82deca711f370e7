"""seeds.py CORPUS DICTIONARY writes small kernels and launches of them, and words to mix in.

Most changes to a compiler's long output only break its syntax, and never reach the lowering.
"""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TABLES = ROOT / "tests/programs/instructions"
sys.path.append(str(TABLES))

import kernels  # noqa: E402

KERNEL = """.version 8.7
.target sm_90a
.global .u32 g[4];
.func (.param .b32 y) f(.param .b32 x) {.reg .b32 t; ld.param.b32 t, [x]; st.param.b32 [y], t; ret;}
.entry k(.param .u64 in) {
.shared .b8 s[64]; .local .b8 l[16]; .reg .pred p, q, r, yes, no;
.reg .b16 a16, b16, c16, d16; .reg .b64 a64, b64, c64, e64, d64, at, global, generic, base, da, db;
.reg .b32 a32, b32, c32, e32, d32, part, row, meta; .reg .WORD a<8>, b<8>, c<8>, d<128>;
top: FORM;
}
"""
LAUNCH = """finding kind=race severity=error
run checks=95
card arch=90 multiprocessors=2 threads=2048 blocks=32 shared=233472 reserved-shared=1024 cluster=16
launch kernel=k grid=2,1,1 block=40,1,1 shared-limit=1024 heap-limit=4096 stack-limit=1024
arguments size=8
| 00000000 01000000
buffer address=0x100000000 size=300
unwritten address=0x100000080 size=20
ptx
"""
# Those that the tables of results have no form of.
OTHERS = [
    "ld.param.u64 at, [in]; ld.global.nc.v2.u32 {a0, a1}, [at+8]; st.local.u16 [l+2], a0",
    "atom.acq_rel.gpu.cas.b64 d64, [at], a64, b64; red.shared.add.u32 [s], 1; fence.sc.sys",
    "mov.u64 at, g; cvta.global.u64 at, at; isspacep.shared p, at; mapa.u64 at, at, 1",
    "{.param .b32 x, y; st.param.b32 [x], a0; call (y), f, (x); ld.param.b32 a0, [y];} @p bra top",
    "t: .branchtargets top, top; brx.idx a0, t; mov.u32 a0, %tid.x; nanosleep.u32 a0; exit",
    "bar.red.popc.u32 a0, 1, 64, p; barrier.cluster.arrive.relaxed; bar.warp.sync -1; bar.sync 0",
    "shfl.sync.up.b32 a0|p, a1, 1, 0, -1; vote.sync.any.pred p, !q, -1; elect.sync _|p, -1",
    "mbarrier.arrive.expect_tx.shared.b64 d64, [s], 16; mbarrier.try_wait.parity.b64 p, [at], 0",
    "cp.async.ca.shared.global [s], [at], 8, p; cp.async.wait_all; discard.L2 [at], 128",
    "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [at, {a0, a1}], [s]",
    "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [at], [s], 16",
    "st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.u32 [row], {a0, a1}, [part]",
    "tex.level.2d.v4.f32.f32 {d0, d1, d2, d3}, [at, {a0, a1}], a2; txq.width.b32 a0, [at]",
    "suld.b.2d.v2.b32.trap {d0, d1}, [at, {a0, a1}]; sust.b.1d.b8.zero [at, {a0}], {a16}",
]


def first_forms():
    for table in ("integer", "float", "approximate", "video", "matrix"):
        for line in (TABLES / f"{table}.txt").read_text().splitlines():
            if line and not line.startswith("#"):
                yield kernels.spell_out_registers(next(kernels.expand(line)))


def main(corpus, dictionary):
    ptx, reproducer, replay = (Path(corpus, name) for name in ("ptx", "reproducer", "replay"))
    for folder in (ptx, reproducer, replay):
        folder.mkdir(parents=True, exist_ok=True)
    for i, form in enumerate([*first_forms(), *OTHERS]):
        kernel = KERNEL.replace("WORD", "b64" if ".f64" in form else "b32").replace("FORM", form)
        (ptx / f"form-{i}").write_text(kernel)
        running = kernel.replace("top:", "ld.param.u64 at, [in]; top:").splitlines(keepends=True)
        (replay / f"form-{i}").write_text(LAUNCH + "".join(f"| {line}" for line in running))
    for file in (ROOT / "tests/replay/version-1").glob("*.wgr"):
        lines = file.read_text().splitlines(keepends=True)
        (reproducer / file.name).write_text("".join(lines))
        for folder in (reproducer, replay):
            (folder / file.stem).write_text("".join(lines[1:-1]))
    words = set(re.findall(r"`([%.]?[\w.:]+)`", (ROOT / "docs/instructions.md").read_text()))
    words |= {f".{kind}{bits}" for kind in "busf" for bits in (8, 16, 32, 64, 128)}
    Path(dictionary).write_text("".join(f'"{word}"\n' for word in sorted(words)))


if __name__ == "__main__":
    main(*sys.argv[1:])
