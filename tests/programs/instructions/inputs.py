"""Seeded inputs. The records depend on every bit of them."""

import functools
import random
import struct

# Exponent and fraction bits.
FLOATS = {
    "f64": (11, 52),
    "f32": (8, 23),
    "tf32": (8, 23),
    "f16": (5, 10),
    "bf16": (8, 7),
    "e4m3": (4, 3),
    "e5m2": (5, 2),
}
LANES = 4096
INTEGER_EDGES = [
    *(0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 127, 128, 255, 256, 0x7FFF, 0x8000, 0xFFFF),
    *(0x800000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF, 1 << 32, (1 << 63) - 1, 1 << 63),
    *(-1, -2, -129, -0x8000, -0x80000000),
]


class Source:
    """Random numbers that are the same in every version of Python."""

    def __init__(self, seed):
        self.bits = random.Random(seed).getrandbits

    def below(self, limit):
        return self.bits(32) % limit

    def choice(self, items):
        return items[self.below(len(items))]


class Float:
    def __init__(self, name):
        self.exponent_bits, self.fraction_bits = FLOATS[name]
        self.width = 1 + self.exponent_bits + self.fraction_bits
        self.top = (1 << self.exponent_bits) - 1
        self.bias = self.top // 2
        self.ones = (1 << self.fraction_bits) - 1

    def make(self, sign, exponent, fraction):
        exponent = min(max(exponent, 0), self.top)
        return (sign << self.exponent_bits | exponent) << self.fraction_bits | fraction

    def edges(self):
        bias, top, ones, half = self.bias, self.top, self.ones, (self.ones + 1) // 2
        sizes = [(0, 0), (0, 1), (0, ones), (1, 0), (1, 1), (bias - 1, 0), (bias - 1, ones)]
        sizes += [(bias, 0), (bias, 1), (bias, half), (bias + 31, 0), (bias + 63, 0)]
        sizes += [(top - 1, ones), (top, 0), (top, half | 1), (top, 1)]
        return [self.make(sign, *size) for size in sizes for sign in (0, 1)]

    def fraction(self, source):
        """Often with a short tail of zeros or ones, which makes ties and carries."""
        tail = (1 << source.below(self.fraction_bits + 1)) - 1
        bits = source.bits(self.fraction_bits)
        return source.choice([bits, bits & ~tail, bits & ~tail, bits | tail])

    def between(self, source, low, high):
        """A finite number with an unbiased exponent in [low, high]."""
        low, high = max(low + self.bias, 0), min(high + self.bias, self.top - 1)
        return self.make(source.bits(1), low + source.below(high - low + 1), self.fraction(source))

    def row(self, source, warp):
        """Four operands. Each warp keeps to one range, so that vector paths are not left early."""
        bias = self.bias
        if warp % 8 == 0:
            return [source.choice([source.bits(self.width), *self.edges()[::5]]) for _ in range(4)]
        if warp % 8 == 1:  # a product or quotient near the least normal number
            spans = [(-bias, 2 - bias), (-1, 0), (-bias, 2 - bias), (0, 0)]
            return [self.between(source, *span) for span in spans]
        span = [(-bias, bias), (-2, 2), (-28, 17), (-3, 28), (20, 66), (-150, -120)][warp % 8 - 2]
        if span[1] < -bias or span[0] > bias:
            span = (-6, 6)
        row = [self.between(source, *span) for _ in range(4)]
        if warp % 3 == 0:
            row[0] &= (1 << self.width - 1) - 1
        return row


def integer_row(source, warp):
    def operand(position):
        if warp % 8 == 0:
            return source.choice(INTEGER_EDGES)
        if warp % 8 == 1 and position:
            return source.below(70)
        if warp % 8 == 2:
            return source.bits(1 + source.below(32)) + (position == 1)
        if warp % 8 == 3:
            return source.bits(1 + source.below(50)) * source.choice([1, -1])
        if warp % 8 == 4:
            return source.bits(1 + source.below(27)) << source.below(38)
        return source.bits(64)

    return [operand(position) for position in range(4)]


@functools.cache
def rows(kind):
    """The operands a, b, c and e of each lane: every pair of edge values, then random ones."""
    source = Source(1)
    number = Float(kind) if kind in FLOATS else None
    edges = number.edges() if number else INTEGER_EDGES
    result = [[a, b, source.choice(edges), source.choice(edges)] for a in edges for b in edges]
    make_row = number.row if number else integer_row
    result += [make_row(source, lane // 32) for lane in range(len(result), LANES)]
    if number and number.width == 16:  # the high half of a pair comes from another lane
        others = [result[lane ^ 5] for lane in range(LANES)]
        result = [
            [x | y << 16 for x, y in zip(*pair, strict=False)]
            for pair in zip(result, others, strict=False)
        ]
    return [[value % (1 << 64) for value in row] for row in result]


def skips(lane):
    """Whether a lane branches around the instruction; some do in every fifth random warp."""
    return lane >= 1024 and lane // 32 % 5 == 0 and lane % 7 < 3


def lane_bytes(kind):
    return b"".join(struct.pack("<5Q", *row, skips(lane)) for lane, row in enumerate(rows(kind)))


def matrix_block(kind, size, block, source):
    """Blocks 0-3 are ordinary, 4 and 5 span many exponents, 6 is tiny, 7 has a few edge values."""
    if kind not in FLOATS:
        return source.bits(size * 8).to_bytes(size, "little")
    number = Float(kind)
    span = {4: (-12, 6), 5: (-70, 66), 6: (-number.bias, 3 - number.bias)}.get(block, (-2, 1))
    edges = number.edges()

    def element():
        if block == 7 and source.below(24) == 0:
            return source.choice(edges)
        return number.between(source, *((-2, 1) if block == 6 and source.bits(1) else span))

    width = number.width // 8
    return b"".join(element().to_bytes(width, "little") for _ in range(size // width))


def matrix_bytes(kind, size, blocks, seed):
    source = Source(seed)
    return b"".join(matrix_block(kind, size, block, source) for block in range(blocks))


def sparsity_bytes(choices, words):
    """Metadata of sparse matrices: words whose every four bits are one of the choices."""
    source = Source(4)
    return bytes(source.choice(choices) | source.choice(choices) << 4 for _ in range(words * 4))
