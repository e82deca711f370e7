"""What the tests of reproducers share."""

import re
import zlib
from pathlib import Path

from harness import build, warpgrind

HERE = Path(__file__).parent


def save(file, *arguments, flags=(), options=()):
    program = build(HERE / "launches.cu", *flags)
    return warpgrind("--fix-time=0", f"--reproducer={file}", *options, program, *arguments)


def sealed(lines, version=1):
    text = f"warpgrind reproducer {version}\n{lines}".encode()
    return text + f"end crc32={zlib.crc32(text):08x}\n".encode()


def places(finding):
    """A file has one line of each host stack, and none of the wait for the launch."""
    left_out = ["caller", "call"] if finding["kind"] == "deadlock" else ["caller"]
    lines = [(one["role"], one["line"]) for one in finding["locations"]]
    return sorted(line for line in lines if line[0] not in left_out)


def legible(file):
    """Its text, with the bytes that it spells in hexadecimal or as the numbers of a section."""
    text = file.read_text()
    memory = re.findall(r"(?m)^\|((?: [0-9a-f]+)+)$", text)
    numbers = ",".join(re.findall(r"(?m)^\| \.b8 ([\d,]+)$", text))
    spelled = bytes(int(number) for number in numbers.split(",") if number)
    return text.encode() + bytes.fromhex("".join(memory)) + spelled
