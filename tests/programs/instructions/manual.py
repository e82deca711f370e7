"""What the PTX manual says of the forms in which warpgrind does not copy the H100."""

import math
import operator
import re
import struct

import inputs
import kernels

RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
OPERATIONS = {"add": operator.add, "sub": operator.sub, "min": min, "max": max}
OPERATIONS["absdiff"] = lambda a, b: abs(a - b)


def extend(value, bits, signed):
    value %= 1 << bits
    return value - (1 << bits) if signed and value >> bits - 1 else value


def saturate(value, bits, signed):
    least = -(1 << bits - 1) if signed else 0
    return min(max(value, least), least + (1 << bits) - 1)


def part(operand):
    """The first bit and the width that a selector such as .h1 chooses."""
    selector = operand.partition(".")[2]
    bits = {"b": 8, "h": 16, "": 32}[selector[:1]]
    return bits * int(selector[1:] or 0), bits


def reader(operand, kind):
    first, bits = part(operand)
    return lambda word: extend(word >> first, bits, kind == "s32")


def setp_flushing(words, operands):
    def flushed(word):
        tiny = not word & 0x7F800000
        return 0.0 if tiny else struct.unpack("<f", struct.pack("<I", word))[0]

    def lane(a, b, c):
        a, b = flushed(a), flushed(b)
        if math.isnan(a) or math.isnan(b):
            return (words[1] == "nan" or words[1].endswith("u")) << 32
        return (words[1] != "nan" and RELATIONS[words[1][:2]](a, b)) << 32

    return lane


def video(words, operands):
    name = words[0][1:]
    kinds = [word for word in words if word in ("u32", "s32")]
    signed = name != "set" and kinds[0] == "s32"
    read_a, read_b = reader(operands[1], kinds[-2]), reader(operands[2], kinds[-1])
    first, bits = part(operands[0])
    second = OPERATIONS.get(words[-1], lambda result, c: result)

    def shift_left(a, b):
        return extend(a << (min(b, 32) if "clamp" in words else b % 32), 34, True)

    operate = {**OPERATIONS, "shl": shift_left, "set": RELATIONS.get(words[3])}[name]

    def lane(a, b, c):
        result = operate(read_a(a), read_b(b))
        if "sat" in words:
            result = saturate(result, bits, signed)
        mask = (1 << bits) - 1 << first
        return c & ~mask | second(result, extend(c, 32, signed)) << first & mask

    return lane


def video_mad(words, operands):
    read_a, read_b = reader(operands[1], words[2]), reader(operands[2], words[3])
    minus_a, minus_b, minus_c = (operand.startswith("-") for operand in operands[1:])
    signed = "s32" in words[2:4] or minus_a != minus_b or minus_c
    shift = 7 * ("shr7" in words) + 15 * ("shr15" in words)

    def lane(a, b, c):
        product = read_a(a) * read_b(b) * (-1 if minus_a != minus_b else 1)
        addend = extend(~c if minus_c else c, 32, signed) + (minus_c or "po" in words)
        result = product + addend >> shift
        return (saturate(result, 32, signed) if "sat" in words else result) % (1 << 32)

    return lane


def lane_results(form):
    """The bytes that kernels.LANE_KERNEL writes."""
    name, *operands = re.split(",? ", form)
    words = name.split(".")
    lane = {"setp": setp_flushing, "vmad": video_mad}.get(words[0], video)(words, operands)
    results = [
        0 if inputs.skips(i) else lane(*(operand % (1 << 32) for operand in row[:3]))
        for i, row in enumerate(inputs.rows(kernels.source_kind(form)))
    ]
    return struct.pack(f"<{len(results)}Q", *results)


def numbers(kind, data):
    if kind == "e5m2":
        return numbers("f16", b"".join(bytes([0, byte]) for byte in data))
    if kind == "e4m3":  # placed in an f16, whose exponent has a bias of 15 in place of 7
        halves = [(byte & 0x80) << 8 | (byte & 0x7F) << 7 for byte in data]
        return [256 * x for x in numbers("f16", struct.pack(f"<{len(data)}H", *halves))]
    code = {"f16": "e", "f32": "f", "f64": "d"}[kind]
    return [value for (value,) in struct.iter_unpack(f"<{code}", data)]


# These give the terms of each element of a lane's result, from the elements of each lane's A and B.
# PTX ISA, "Matrix Fragments for mma".


def terms_m8n8k4_by_columns(a, b, lane, i):
    group = lane & 12  # each product has these four lanes, and the four that are 16 further on
    return [a[lane & 28 | k][lane % 4] * b[group | i // 4 * 16 | i % 4][k] for k in range(4)]


def terms_m16n8k16_f64(a, b, lane, i):
    column = lane % 4 * 2 + i % 2
    return [
        a[lane & 28 | k % 4][k // 4 * 2 + i // 2] * b[column * 4 + k % 4][k // 4] for k in range(16)
    ]


def terms_m16n8k64_sparse(a, b, lane, i):
    metadata = inputs.sparsity_bytes((4, 8, 9, 12, 13, 14), 32)
    column, terms = lane % 4 * 2 + i % 2, []
    for stored in range(32):
        owner = lane & 28 | stored // 16 * 2 + i // 2
        word = int.from_bytes(metadata[owner * 4 : owner * 4 + 4], "little")
        k = stored // 2 * 4 + (word >> stored % 16 * 2 & 3)
        factor = a[lane & 28 | stored % 16 // 4][stored // 16 * 8 + i // 2 * 4 + stored % 4]
        terms.append(factor * b[column * 4 + k % 16 // 4][k // 16 * 4 + k % 4])
    return terms


TERMS = {
    "m8n8k4": terms_m8n8k4_by_columns,
    "m16n8k16": terms_m16n8k16_f64,
    "m16n8k64": terms_m16n8k64_sparse,
}
# Of the sum of the terms' sizes: a few units in the last place of the result's type.
ROUNDING = {"f16": 2**-9, "f32": 2**-20, "f64": 2**-49}


def is_product(form, result):
    """Whether the first warp of kernels.TILE_KERNEL gave the exact product, but for rounding."""
    kinds = kernels.tile_kinds(form)

    def registers(kind, size, seed):
        data = inputs.matrix_bytes(kind, size, 1, seed)
        return [numbers(kind, data[lane * 64 : lane * 64 + 64]) for lane in range(32)]

    a, b, c = map(registers, kinds, (16384, 16384, 8192), (1, 2, 3))
    stride = kernels.tile_kernel(form)[1]
    terms_of = TERMS[re.search(r"m\d+n\d+k\d+", form)[0]]
    for lane in range(32):
        for i, ours in enumerate(numbers(kinds[2], result[lane * stride : (lane + 1) * stride])):
            terms = [*terms_of(a, b, lane, i), c[lane][i]]
            if not abs(ours - math.fsum(terms)) <= ROUNDING[kinds[2]] * sum(map(abs, terms)):
                return False
    return True


def is_rounded_to_half(result, singles):
    """Likewise, whether it gave these f32 values to within a unit in the last place of an f16."""
    count = 32 * 8
    pairs = zip(numbers("f16", result[: 2 * count]), numbers("f32", singles), strict=False)
    return all(math.isclose(ours, wide, rel_tol=2**-10, abs_tol=2**-24) for ours, wide in pairs)
