import pytest

from harness import ROOT, build


@pytest.fixture(scope="session")
def probe():
    """A program whose arguments choose its faults."""
    return build(ROOT / "tests/cli/probe.cu")
