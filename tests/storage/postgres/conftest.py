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
    async with open_store(tmp_path / "another host", url) as store:
        yield store


@pytest.fixture
async def impatient(url, tmp_path):
    """Another host, for a test that waits to be refused."""
    async with open_store(tmp_path / "impatient host", url, busy_timeout=2) as store:
        yield store
