"""The AVX-512 build of the vector code gives what an H100 gave."""

import pytest
from compare import needs_processor, wrong_forms


@needs_processor("avx512vl", "avx512bw", "avx512dq")
@pytest.mark.parametrize("table", ["integer", "float", "matrix"])
def test_results_are_the_recorded_ones(table, tmp_path):
    assert wrong_forms(table, "--simd=avx512", tmp_path) == []
