"""Runs every form of the listed tables, on whatever libcuda is, and prints its result's digest.

On a GPU, `record.py objects.so integer > integer.h100` renews a record. With RAW=FOLDER the
results themselves are written there too, one file for each line.
"""

import base64
import ctypes
import hashlib
import os
import re
import sys
from pathlib import Path

import kernels
import textures
from driver import Driver

HERE = Path(__file__).parent
# The texture unit's rounding is not documented, and is only approached in these.
APPROXIMATE_TEXTURES = r"srgb|cube.*: .*(tex|tld4)|blend|(13x7x5|f16x4|s8x4) .*filter"


def forms(table):
    lines = (HERE / f"{table}.txt").read_text().splitlines()
    patterns = [line for line in lines if line and not line.startswith("#")]
    return [" ".join(form.split()) for pattern in patterns for form in kernels.expand(pattern)]


def digest(data):
    return hashlib.sha256(data).hexdigest()[:8]


def sample_of(form, result):
    """Some results of an approximate form: those of random operands, or of ordinary texels."""
    if ": " in form:
        return result[:256] if re.search(APPROXIMATE_TEXTURES, form) else b""
    return result[8192 + 256 : 8192 + 768] if re.search(r"\.(approx|full)", form) else b""


def main(objects, *tables):
    driver = Driver()
    runner = kernels.Runner(driver)
    library = ctypes.CDLL(objects)
    for table in tables:
        for form in forms(table):
            name = digest(form.encode())
            try:
                result = textures.run(driver, library, form) if ": " in form else runner.run(form)
            except RuntimeError as error:
                print(name, "refused", flush=True)
                print(f"{form}: {error}", file=sys.stderr)
                continue
            sample = base64.b64encode(sample_of(form, result)).decode()
            print(name, digest(result), sample, flush=True)
            if "RAW" in os.environ:
                (Path(os.environ["RAW"]) / name).write_bytes(result)


if __name__ == "__main__":
    main(*sys.argv[1:])
