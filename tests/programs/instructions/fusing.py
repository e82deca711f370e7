"""Runs each line of fusing.txt, on whatever libcuda is, and prints the digest of its results.

On a GPU, `fusing.py > fusing.h100` renews the record.
"""

import ctypes
import random
import re
import struct
from pathlib import Path

from driver import Driver
from record import digest

THREADS = 128
FACTOR = 0x3FF3_5555_3FA7_3D55  # a little over 1, however many of its bytes are read
BITS = {"f32": 32, "f64": 64, "f16": 16, "f16x2": 32, "bf16": 16, "bf16x2": 32}


def forms():
    for line in Path(__file__).with_name("fusing.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            types, text = line.split(": ", 1)
            for name in BITS if types == "all" else types.split():
                yield name, text


def kernel(name, text):
    """Each thread has nine words of 8 bytes: six inputs, then three results."""
    text = re.sub(r"\bT\b", name, text).replace("K", "3.3").replace("st.B", "st.global.B")
    loads = "".join(f"ld.global.B {r}, [at+{8 * i}];" for i, r in enumerate("abcdefxy"))
    source = f""".entry form(.param .u64 data, .param .B factor) {{
        .reg .B a, b, c, d, e, f, t, u, v, w, x, y; .reg .pred p; .reg .b32 n; .reg .b64 at, out;
        ld.param.u64 at, [data]; cvta.to.global.u64 at, at; mov.u32 n, %tid.x;
        mad.wide.u32 at, n, 72, at; add.s64 out, at, 64;
        and.b32 n, n, 3; setp.eq.u32 p, n, 0;
        {loads}
        {text}{"" if text.endswith(":") else ";"}
        st.global.B [at+48], x; st.global.B [at+56], y; ret; }}"""
    return re.sub(r"\.B\b", f".b{BITS[name]}", source)


def inputs(name):
    source = random.Random(1)

    def number():
        value = source.random() * 3 - 1.5
        if name.startswith("bf16"):
            return struct.pack("<f", value)[2:]
        return struct.pack({"f32": "<f", "f64": "<d"}.get(name, "<e"), value)

    return b"".join(b"".join(number() for _ in range(4))[:8] for _ in range(9 * THREADS))


def main():
    driver = Driver()
    data = {name: inputs(name) for name in BITS}
    for name, text in forms():
        address = driver.upload(data[name])
        driver.run(kernel(name, text), 1, THREADS, [address, ctypes.c_uint64(FACTOR)])
        result = driver.download(address, len(data[name]))
        print(digest(f"{name}: {text}".encode()), digest(result))


if __name__ == "__main__":
    main()
