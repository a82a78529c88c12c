import pytest

from rethread.storage.store import open_store


@pytest.fixture
def url(request, postgres):
    if request.config.getoption("postgres"):
        pytest.skip("it chooses its own databases")
    yield (url := postgres.new_store())
    postgres.drop(url)


@pytest.fixture
async def store(url, tmp_path):
    async with open_store(tmp_path / "one host", url) as store:
        yield store


@pytest.fixture
async def other(url, tmp_path):
    """The same store on another host."""
    async with open_store(tmp_path / "another host", url, busy_timeout=0.2) as store:
        yield store
