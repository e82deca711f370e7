"""Every form of the tables gives what an H100 gave."""

import pytest
from compare import wrong_forms

RUNS = [(table, "--threads=2") for table in ("video", "approximate", "texture")]
RUNS += [(table, "--plain-paths") for table in ("integer", "float")]
RUNS += [(table, "--simd=portable") for table in ("integer", "float", "matrix")]


@pytest.mark.parametrize(("table", "option"), RUNS)
def test_results_are_the_recorded_ones(table, option, tmp_path):
    assert wrong_forms(table, option, tmp_path) == []
