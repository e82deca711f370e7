"""Runs every form of the listed tables, on whatever libcuda is, and prints a digest of each result.

On a GPU, `record.py objects.so integer > integer.h100` renews a record. With RAW=FOLDER the results
themselves are written there too, one file for each digest line.
"""

import ctypes
import hashlib
import os
import sys
from pathlib import Path

import kernels
import textures
from driver import Driver

HERE = Path(__file__).parent


def forms(table):
    lines = (HERE / f"{table}.txt").read_text().splitlines()
    patterns = [line for line in lines if line and not line.startswith("#")]
    return [" ".join(form.split()) for pattern in patterns for form in kernels.expand(pattern)]


def digest(data):
    return hashlib.sha256(data).hexdigest()[:8]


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
            print(name, digest(result), flush=True)
            if "RAW" in os.environ:
                (Path(os.environ["RAW"]) / name).write_bytes(result)


if __name__ == "__main__":
    main(*sys.argv[1:])
