import os
import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def browser(tmp_path_factory):
    if not (chromium := os.environ.get("TEST_CHROMIUM") or shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium: install it, or set TEST_CHROMIUM")
    expect.set_options(timeout=20_000)
    environment = {"HOME": str(tmp_path_factory.mktemp("browser")), "PATH": os.environ["PATH"]}
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=chromium, env=environment)
