import os
from contextlib import ExitStack

import pytest

from .drivers.sandbox import UnavailableError


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except UnavailableError as reason:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


@pytest.fixture
def start(tmp_path):
    """`start(SomeDriver)`, called in a test, gives that client in a sandbox of its own."""
    with ExitStack() as stack:
        yield lambda driver_type: stack.enter_context(driver_type.running(tmp_path / driver_type.name))
