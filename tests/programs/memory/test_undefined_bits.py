"""The vector code leaves just the same bits undefined as the plain code."""

from pathlib import Path

import pytest

from harness import build, warpgrind


def undefined_bits(*options):
    run = warpgrind(*options, build(Path(__file__).with_name("undefined_bits.cu")))
    return sorted(
        ([location["line"] for location in finding["locations"]], finding["count"])
        for finding in run.findings
    )


@pytest.mark.parametrize("simd", ["portable", "best"])
def test_same_bits_as_plain_paths(simd):
    plain = undefined_bits("--plain-paths")
    assert len(plain) >= 15
    assert undefined_bits(f"--simd={simd}") == plain
