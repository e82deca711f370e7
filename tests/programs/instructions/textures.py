"""Runs the forms of texture.txt, which are `the object's description: instructions`."""

import ctypes
import functools
import itertools
import math
import re
import struct

import inputs

LANES = 512
EDGES = ["wrap", "clamp", "mirror", "border"]
FIELDS = """width height depth levels layered cube gather mipmap buffer pitched surface
    kind channels bits edge filter blend normalized scaled srgb seamless biased""".split()

# The form reads the coordinates x, y, z or i, j, k, and layer, lod and the gradients g0 to g5.
# It writes d0 to d3, h0 to h3, or w0 and w1; a store finds values in them.
KERNEL = """
.visible .entry form(.param .u64 object, .param .u64 in, .param .u64 out) {
    .reg .b64 t, at, w<2>;
    .reg .b32 lane, x, y, z, lod, i, j, k, layer, g<6>, d<4>, e<2>;
    .reg .b16 h<4>;
    .reg .pred p;
    mov.u32 lane, %tid.x; ld.param.u64 t, [object];
    ld.param.u64 at, [in]; mad.wide.u32 at, lane, 64, at;
    ld.global.v4.b32 {x, y, z, lod}, [at]; ld.global.v4.b32 {i, j, k, layer}, [at+16];
    ld.global.v4.b32 {g0, g1, g2, g3}, [at+32]; ld.global.v2.b32 {g4, g5}, [at+48];
    START
    FORM;
    mov.b32 e0, {h0, h1}; mov.b32 e1, {h2, h3}; xor.b32 d0, d0, e0; xor.b32 d1, d1, e1;
    mov.b64 {e0, e1}, w0; xor.b32 d0, d0, e0; xor.b32 d1, d1, e1;
    mov.b64 {e0, e1}, w1; xor.b32 d2, d2, e0; xor.b32 d3, d3, e1;
    ld.param.u64 at, [out]; mad.wide.u32 at, lane, 16, at; st.global.v4.b32 [at], {d0, d1, d2, d3};
    ret;
}
"""
ZEROS = "mov.b64 w0, 0; mov.b64 w1, 0;"
VALUES = "ld.global.v2.b64 {w0, w1}, [at+32];"
SPREAD = "mov.b64 {d0, d1}, w0; mov.b64 {d2, d3}, w1; mov.b64 {h0, h1, h2, h3}, w0;"


class Description(ctypes.Structure):
    """As in objects.cu."""

    _fields_ = [(name, ctypes.c_int) for name in FIELDS]

    def __init__(self, text):
        words = text.split()
        super().__init__(**{word: 1 for word in words if word in FIELDS})
        sizes = [int(size) for size in words[0].split("x")]
        self.width, self.height, self.depth = [*sizes, 0, 0][:3]
        kind, bits, channels = re.fullmatch(r"(\w)(\d+)x(\d)", words[1]).groups()
        self.kind, self.bits, self.channels = "suf".index(kind), int(bits), int(channels)
        self.edge = next((EDGES.index(word) for word in words if word in EDGES), 1)
        self.levels = 4 if self.mipmap else 1
        self.marked = "marked" in words

    def extent(self, level=0):
        depth = self.depth if self.layered or self.cube else self.depth >> level
        return [max(size, 1) for size in (self.width >> level, self.height >> level, depth)]

    def texels(self):
        """Random ones. A marked texture is 1 in one channel, and so shows a filter's weights."""
        source, data = inputs.Source(5), bytearray()
        for level in range(self.levels):
            for z, y, x in itertools.product(*map(range, reversed(self.extent(level)))):
                mark = level if self.mipmap else x % 2 + y % 2 * 2 + z % 2 * 4
                for channel in range(self.channels):
                    value = channel == mark if self.marked else source.bits(24) / 2**23 - 1
                    if self.kind == 2:
                        data += struct.pack("<f" if self.bits == 32 else "<e", value)
                    else:
                        bits = -value % 2**self.bits if self.marked else source.bits(self.bits)
                        data += bits.to_bytes(self.bits // 8, "little")
        return bytes(data)


def coordinate(source, lane, size):
    """In texels: inside, far outside, on the steps of a filter, or no usable number."""
    if lane >= LANES - 32 and source.bits(1):
        return source.choice([math.nan, math.inf, -math.inf, 1e9, -1e9, -0.0, -1e-9, size])
    value = source.bits(24) / 2**24 * size
    if lane % 2:
        value = value * 4 - size * 1.5
    step = [0, 0, 512, 2][lane // 2 % 4]
    return round(value * step) / step if step else value


@functools.cache
def operands(extent, normalized, cube, surface):
    """For a surface, each lane has its own place, up to one texel beyond the edges."""
    source, rows = inputs.Source(6), []
    ranges = [range(-1, size + 1) if size > 1 else [0] for size in reversed(extent)]
    places = list(itertools.product(*ranges))
    for lane in range(len(places) if surface else LANES):
        point = [coordinate(source, lane, size) / (size if normalized else 1) for size in extent]
        if cube:
            point = [coordinate(source, lane, 2) - 1 for _ in range(3)]
        scale = 2 ** (source.below(6) - 4)
        gradients = [
            (source.bits(16) / 2**15 - 1) * scale * (lane % 4 < 3 or i == 0) for i in range(6)
        ]
        k, j, i = places[lane] if surface else source.choice(places)
        lod = coordinate(source, lane // 4, 3) if lane % 16 else 0
        rows.append(struct.pack("<4f4i6f8x", *point, lod, i, j, k, k, *gradients))
    return b"".join(rows)


def kernel(instructions):
    stores = re.search("sust|sured", instructions)
    start = (VALUES if stores else ZEROS) + SPREAD
    return KERNEL.replace("START", start).replace("FORM", instructions)


def run(driver, library, form):
    text, instructions = form.split(": ")
    description, handle = Description(text), ctypes.c_uint64()
    data = description.texels()
    texels = ctypes.create_string_buffer(data, len(data))

    def call(function):
        if status := function(ctypes.byref(description), texels, ctypes.byref(handle)):
            raise RuntimeError(f"{function.__name__} returned {status}")

    call(library.make_object)
    extent = tuple(description.extent())
    rows = operands(extent, description.normalized, description.cube, description.surface)
    lanes = len(rows) // 64
    out = driver.upload(bytes(lanes * 16))
    driver.run(kernel(instructions), 1, lanes, [handle, driver.upload(rows), out])
    if re.search("sust|sured", instructions):
        call(library.read_surface)
        return texels.raw
    return driver.download(out, lanes * 16)
