"""Runs the forms of a table, and compares each result with what an H100 gave."""

import base64
import math
import os
import re
import struct
import sys
from pathlib import Path

import manual
import pytest
import record

from harness import build, warpgrind

HERE = Path(__file__).parent

# Where the H100 and the PTX manual disagree, or the manual leaves the last bit open.
# docs/support.md lists these. They must give what manual.py computes.
DIFFERENT = [
    r"^setp\.\w+\.ftz\.f32",
    r"^v(add|sub|absdiff|min|max|shl|set)\.\S*(\.sat|\.min|\.max| d32\.[bh])",
    r"^vmad\.\S*(\.sat|\.shr| .*-)",
    r"^mma.*m8n8k4.col.col.f16.f16.f16.f16",
    r"^mma.*m16n8k16.row.col.f64",
    r"^mma.sp.*e4m3",
    r"^wmma.mma.*\.f16\.f32 ",
]


def parse(text):
    return {line.split()[0]: line.split()[1:] for line in text.splitlines()}


def numbers(form, sample):
    data = base64.b64decode(sample)
    kind = form.split()[0].split(".")[-1].removesuffix("x2")
    if ": " in form:
        return struct.unpack(f"<{len(data) // 4}f", data)
    if kind == "bf16":
        return [struct.unpack("<f", b"\0\0" + data[i : i + 2])[0] for i in range(0, len(data), 8)]
    layout = {"f32": "<f4x", "f64": "<d", "f16": "<e6x"}[kind]
    return [value for (value,) in struct.iter_unpack(layout, data)]


def tolerance(form):
    """Relative and absolute: twice the documented error, since both sides may have it."""
    if ": tex.grad" in form:  # these textures hold their level's number
        return 0, 0.75
    if ": " in form:
        return 0, 0.02
    if "f16" in form:
        return 2**-6 if "bf16" in form else 2**-9, 2**-14
    if form.startswith("tanh"):
        return 2**-10, 0
    return 2**-19, 2**-19 if form.startswith(("sin", "cos", "lg2")) else 2**-126


def near(form, ours, theirs):
    relative, absolute = tolerance(form)
    pairs = list(zip(numbers(form, ours), numbers(form, theirs), strict=True))
    if form.startswith(("sin", "cos")):  # their error is documented only for small arguments
        operands = [struct.pack("<Q", row[0])[:4] for row in record.kernels.inputs.rows("f32")]
        angles = [abs(struct.unpack("<f", bits)[0]) for bits in operands[1056:]]
        pairs = [pair for pair, angle in zip(pairs, angles, strict=False) if angle < math.pi]
    return pairs and all(
        math.isclose(a, b, rel_tol=relative, abs_tol=absolute) or (math.isnan(a) and math.isnan(b))
        for a, b in pairs
    )


def follows_manual(form, folder):
    def result_of(which):
        return (folder / record.digest(which.encode())).read_bytes()

    if form.startswith("wmma"):  # the form that keeps f32 is the H100's bit for bit
        wide = form.replace("f16.f32 {d:4}", "f32.f32 {d:8}")
        return manual.is_rounded_to_half(result_of(form), result_of(wide))
    if form.startswith("mma"):
        return manual.is_product(form, result_of(form))
    return result_of(form) == manual.lane_results(form)


def wrong_forms(table, option, folder):
    """`folder` is for the results themselves."""
    objects = build(HERE / "objects.cu", "-shared", "-Xcompiler", "-fPIC")
    command = [sys.executable, "-B", HERE / "record.py", objects, table]
    run = warpgrind(option, "--error-exitcode=0", *command, env={**os.environ, "RAW": str(folder)})
    # The operands include every edge, so the numeric check fires. It must change no result.
    assert (run.status, set(run.kinds) - {"nan", "arithmetic"}) == (0, set()), run.stderr
    ours, theirs = parse(run.stdout), parse((HERE / f"{table}.h100").read_text())

    def is_right(form):
        name = record.digest(form.encode())
        if any(re.search(known, form) for known in DIFFERENT):
            return follows_manual(form, folder)
        if ours[name] == theirs[name]:
            return True
        return len(theirs[name]) > 1 and near(form, ours[name][1], theirs[name][1])

    return [form for form in record.forms(table) if not is_right(form)]


def needs_processor(*flags):
    """On a processor that lacks a --simd level, warpgrind would run a lower one in its place."""
    missing = set(flags) - set(Path("/proc/cpuinfo").read_text().split())
    return pytest.mark.skipif(bool(missing), reason=f"the processor lacks {sorted(missing)}")
