"""What `lint-imports` cannot see."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
WAYS_TO_THE_STORE = {"store", "index", "capture", "follower", "conversations"}


@pytest.mark.parametrize("package", ["adapters", "cli", "server"])
def test_the_command_and_the_servers_never_reach_the_store_through_an_attribute(package):
    sources = {path: ast.parse(path.read_text(encoding="utf-8")) for path in (ROOT / package).rglob("*.py")}
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path, source in sources.items()
        for node in ast.walk(source)
        if isinstance(node, ast.Attribute) and node.attr in WAYS_TO_THE_STORE
    ]
    assert sources and found == []
