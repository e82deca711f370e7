"""Joins a cubin and its PTX in a fatbin, laid out as src/code/image/fatbin.c reads it."""

import struct

PTX, CUBIN = 1, 2
ARCH_SPECIFIC = 0x100000
ENTRY = struct.Struct("<HHIQIIHHIIIQQQ")
HEADER = struct.Struct("<IHHQ")


def padded(data: bytes) -> bytes:
    return data + bytes(8 - len(data) % 8)


def join(cubin: bytes, ptx: str, target: str, options: str) -> bytes:
    """`target` is such as "90a". `options` are those that ptxas was given."""
    arch, flags = int(target.rstrip("af")), ARCH_SPECIFIC if target.endswith("a") else 0
    extra = padded(options.encode())
    entries = b""
    for kind, code in ((CUBIN, padded(cubin)), (PTX, padded(ptx.encode()))):
        sizes = (ENTRY.size + len(extra), len(code))
        entries += (
            ENTRY.pack(kind, 0x101, *sizes, 0, 0, 0, 0, arch, 0, 0, flags, 0, 0) + extra + code
        )
    return HEADER.pack(0xBA55ED50, 1, HEADER.size, len(entries)) + entries
