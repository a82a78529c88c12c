import pytest

from tests.hosting import hosted, web
from tests.signing_in import PUBLIC, Steps


@pytest.fixture
async def token(store):
    return (await store.tokens.create("ada", "laptop"))[1]


@pytest.fixture
def server(token):
    with hosted("--public-url", PUBLIC) as server:
        yield server


@pytest.fixture
async def client(server):
    """One that has registered."""
    async with web() as http:
        steps = Steps(http, server.url)
        await steps.register()
        yield steps
