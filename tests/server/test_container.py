"""What can be checked of the Dockerfile without building it."""

import json
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.hosting import hosted

ROOT = Path(__file__).parents[2]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def test_the_build_is_given_every_folder_of_the_package():
    folders = tomllib.loads(read("pyproject.toml"))["tool"]["setuptools"]["package-dir"].values()
    assert {f"!{folder}" for folder in folders} <= set(read(".dockerignore").splitlines())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody move an open file")
def test_the_health_check_passes_only_while_the_server_is_well(home):
    _, option, program = json.loads(re.search(r"CMD (\[.*\])", read("Dockerfile"))[1])
    with hosted() as server:
        check = [sys.executable, option, program.replace("7337", str(urlsplit(server.url).port))]
        assert subprocess.run(check, capture_output=True).returncode == 0
        (home / "store").rename(home / "aside")
        assert subprocess.run(check, capture_output=True).returncode == 1
