"""The AVX2 build of the vector code gives what an H100 gave."""

import pytest
from compare import needs_processor, wrong_forms


@needs_processor("avx2", "fma", "bmi2")
@pytest.mark.parametrize("table", ["integer", "float", "matrix"])
def test_results_are_the_recorded_ones(table, tmp_path):
    assert wrong_forms(table, "--simd=avx2", tmp_path) == []
