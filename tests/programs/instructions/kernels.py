"""The kernels that run one form of an instruction, and the patterns that list the forms."""

import functools
import itertools
import re

import inputs

TYPE = re.compile(r"\.(?:[usbf](\d+)|bf(16)|tf(32)|e[45]m[23])(x2)?\b")

# The form reads aN, bN, cN, eN and the predicate r. It writes dN and the predicates p and q.
# It runs for the whole warp, and then for four lanes at a time. A lane whose two results differ
# gives neither.
LANE_KERNEL = """
.visible .entry form(.param .u64 in, .param .u64 out) {
    .reg .b64 a64, b64, c64, e64, d64, at, more, whole;
    .reg .b32 a32, b32, c32, e32, d32, t32, lane, first, turn, own_turn;
    .reg .b16 a16, b16, c16, e16, d16;
    .reg .pred p, q, r, skip, is_first, idle, test;
    mov.u32 lane, %tid.x; mov.u32 first, %ctaid.x; mad.lo.u32 lane, first, 256, lane;
    ld.param.u64 at, [in]; mad.wide.u32 at, lane, 40, at;
    ld.global.b64 a64, [at]; ld.global.b64 b64, [at+8];
    ld.global.b64 c64, [at+16]; ld.global.b64 e64, [at+24];
    ld.global.b32 a32, [at]; ld.global.b32 b32, [at+8];
    ld.global.b32 c32, [at+16]; ld.global.b32 e32, [at+24];
    ld.global.b16 a16, [at]; ld.global.b16 b16, [at+8]; ld.global.b16 c16, [at+16];
    ld.global.b32 t32, [at+32]; setp.ne.u32 skip, t32, 0;
    and.b32 t32, e32, 1; setp.ne.u32 r, t32, 0;
    bfe.u32 own_turn, lane, 2, 3; mov.u32 turn, 8; mov.b64 whole, 0;
again:
    setp.eq.u32 is_first, turn, 8; setp.ne.and.u32 idle, turn, own_turn, !is_first;
    mov.b64 d64, 0; mov.b32 d32, 0; mov.b16 d16, 0; mov.pred p, 0; mov.pred q, 0;
    @skip bra done;
    @idle bra done;
    FORM;
done:
    cvt.u64.u32 more, d32; xor.b64 d64, d64, more;
    cvt.u64.u16 more, d16; xor.b64 d64, d64, more;
    @p xor.b64 d64, d64, 0x100000000;
    @q xor.b64 d64, d64, 0x200000000;
    @is_first mov.b64 whole, d64;
    setp.ne.and.b64 test, whole, d64, !idle; @test xor.b64 whole, whole, 0x5555555555555555;
    setp.ne.u32 test, turn, 0; sub.u32 turn, turn, 1; @test bra again;
    ld.param.u64 at, [out]; mad.wide.u32 at, lane, 8, at; st.global.b64 [at], whole;
    ret;
}
"""

# The tile's first half has the type of A, and its second half that of B. `part` and `global` are a
# warp's quarter of it, `row` is a lane's own 16 bytes, and `base` starts a matrix descriptor.
TILE_KERNEL = """
.visible .entry form(.param .u64 first, .param .u64 second, .param .u64 sums,
                     .param .u64 sparsity, .param .u64 out) {
    .shared .align 1024 .b8 tile[32768];
    .reg .b64 at, from_a, from_b, global, generic, base, da, db, x<2>;
    .reg .b32 thread, block, lane, i, start, here, part, row, meta;
    .reg .WORD a<8>, b<8>, c<8>, d<128>;
    .reg .pred again, yes, no;
    mov.u32 thread, %tid.x; mov.u32 block, %ctaid.x; mad.lo.u32 lane, block, 128, thread;
    mov.u32 start, tile; setp.lt.u32 yes, block, 8; not.pred no, yes;
    ld.param.u64 from_a, [first]; mad.wide.u32 from_a, block, 16384, from_a;
    ld.param.u64 from_b, [second]; mad.wide.u32 from_b, block, 16384, from_b;
    shl.b32 i, thread, 4;
fill:
    add.u32 here, start, i;
    mad.wide.u32 at, i, 1, from_a;
    ld.global.v2.b64 {x0, x1}, [at]; st.shared.v2.b64 [here], {x0, x1};
    mad.wide.u32 at, i, 1, from_b;
    ld.global.v2.b64 {x0, x1}, [at]; st.shared.v2.b64 [here+16384], {x0, x1};
    add.u32 i, i, 2048; setp.lt.u32 again, i, 16384; @again bra fill;
    fence.proxy.async; bar.sync 0;
    shr.u32 i, thread, 5; mad.lo.u32 part, i, 8192, start; mad.wide.u32 global, i, 2048, from_a;
    cvt.u64.u32 generic, part; cvta.shared.u64 generic, generic;
    mul.lo.u32 row, thread, 37; and.b32 row, row, 1023; mad.lo.u32 row, row, 16, start;
    bfe.u32 i, start, 4, 14; cvt.u64.u32 base, i;
    ld.param.u64 at, [sparsity]; mad.wide.u32 at, lane, 4, at; ld.global.b32 meta, [at];
    mad.wide.u32 from_a, thread, 64, from_a; mad.wide.u32 from_b, thread, 64, from_b;
    ld.param.u64 at, [sums]; mad.wide.u32 at, lane, 64, at;
    LOADS
    FORM;
    bar.sync 0;
    ld.param.u64 at, [out]; mad.wide.u32 at, lane, STRIDE, at;
    STORES
    ret;
}
"""
BLOCKS = 8


def width(match):
    bits = int(match[1] or match[2] or match[3] or 8)
    return str(max(bits * (2 if match[4] else 1), 16))


def expand(pattern):
    """`(x|y)` gives a form for each. # and $ are the widths of the first and last type."""
    parts = re.split(r"\(([^()]*)\)", pattern)
    choices = [part.split("|") if i % 2 else [part] for i, part in enumerate(parts)]
    for chosen in itertools.product(*choices):
        form = "".join(chosen)
        types = list(TYPE.finditer(form.split()[0]))
        yield form.replace("#", width(types[0])).replace("$", width(types[-1])) if types else form


def source_kind(form):
    """The kind of the inputs follows from the last type of the first instruction."""
    last = form.split()[0].split(".")[-1].removesuffix("x2")
    return last if last in ("f64", "f32", "f16", "bf16") else "integer"


def lane_kernel(form):
    return LANE_KERNEL.replace("FORM", form)


def tile_kinds(form):
    """Those of A, B and the accumulators."""
    opcode = re.search(r"\S*(mma|matrix)\S*", form)[0]
    types = [match[0][1:] for match in TYPE.finditer(opcode)]
    if "mma." not in opcode.removeprefix("wmma.") and "mma_async" not in opcode:
        return "bits", "bits", "bits"
    if len(types) == 2:
        return "f16", "f16", types[1]
    return types[1], types[2], types[3 % len(types)]


def spell_out_registers(form):
    """`{d:4}` stands for {d0, d1, d2, d3}."""

    def registers(match):
        return "{" + ", ".join(f"{match[1]}{i}" for i in range(int(match[2]))) + "}"

    return re.sub(r"\{(\w):(\d+)\}", registers, form)


def tile_kernel(form):
    """Also the bytes that each thread writes."""
    counts = {name: int(count) for name, count in re.findall(r"\{(\w):(\d+)\}", form)}
    size = 8 if ".f64" in form else 4
    word = f"b{size * 8}"
    origins = {"a": "from_a", "b": "from_b", "c": "at", "d": "at"}
    loads = [
        f"ld.global.{word} {name}{i}, [{origins[name]}+{i * size % 64}];"
        for name, count in counts.items()
        for i in range(count)
    ]
    if "d" in counts:
        stride = counts["d"] * size
        stores = [f"st.global.{word} [at+{i * size}], d{i};" for i in range(counts["d"])]
    else:
        stride = 128  # the first half of the tile
        stores = ["mad.lo.u32 here, thread, 128, start;"]
        stores += [
            f"ld.shared.b64 x0, [here+{i}]; st.global.b64 [at+{i}], x0;" for i in range(0, 128, 8)
        ]
    form = spell_out_registers(form)
    if "wgmma" in form:
        form = f"wgmma.fence.sync.aligned; {form}; wgmma.commit_group.sync.aligned;"
        form += " wgmma.wait_group.sync.aligned 0"
    fields = {"WORD": word, "STRIDE": str(stride), "FORM": form}
    fields |= {"LOADS": "\n".join(loads), "STORES": "\n".join(stores)}
    return re.sub("|".join(fields), lambda match: fields[match[0]], TILE_KERNEL), stride


class Runner:
    def __init__(self, driver):
        self.driver = driver
        self.out = driver.upload(bytes(BLOCKS * 128 * 512))
        self.buffer = functools.cache(lambda make, *args: driver.upload(make(*args)))

    def lanes(self, form):
        operands = self.buffer(inputs.lane_bytes, source_kind(form))
        self.driver.run(lane_kernel(form), inputs.LANES // 256, 256, [operands, self.out])
        return self.driver.download(self.out, inputs.LANES * 8)

    def tiles(self, form):
        a, b, sums = tile_kinds(form)
        pairs = (4, 14) if a == "tf32" else (4, 8, 9, 12, 13, 14)
        buffers = [
            self.buffer(inputs.matrix_bytes, a, 16384, BLOCKS, 1),
            self.buffer(inputs.matrix_bytes, b, 16384, BLOCKS, 2),
            self.buffer(inputs.matrix_bytes, sums, 8192, BLOCKS, 3),
            self.buffer(inputs.sparsity_bytes, pairs, BLOCKS * 128),
        ]
        kernel, stride = tile_kernel(form)
        self.driver.run(kernel, BLOCKS, 128, [*buffers, self.out])
        return self.driver.download(self.out, BLOCKS * 128 * stride)

    def run(self, form):
        return self.tiles(form) if re.search("mma|matrix", form) else self.lanes(form)
