import pytest


@pytest.fixture(params=[False, True], ids=["bug", "fixed"])
def fixed(request):
    return request.param
