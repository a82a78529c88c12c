import pytest

from .machines import joined_machines


@pytest.fixture
async def everyone(tmp_path):
    """A server, and two machines that have joined it."""
    async with joined_machines(tmp_path, 2) as everyone:
        yield everyone
