import json
import tomllib
import zipfile
from pathlib import Path

from .drivers.sandbox import Sandbox, find_program

REPOSITORY = Path(__file__).parents[2]


def test_the_official_tool_accepts_and_packs_the_desktop_bundle(tmp_path):
    mcpb, packed = find_program("mcpb"), tmp_path / "rethread.mcpb"
    with Sandbox(tmp_path / "sandbox") as sandbox:
        assert "validation passes" in sandbox.run(mcpb, "validate", REPOSITORY / "manifest.json")
        sandbox.run(mcpb, "pack", REPOSITORY, packed)
    with zipfile.ZipFile(packed) as bundle:
        names, manifest = set(bundle.namelist()), json.loads(bundle.read("manifest.json"))
    assert {manifest["server"]["entry_point"], "pyproject.toml", "README.md", "LICENSE"} <= names
    assert "storage/database/schema.sql" in names
    build = tomllib.loads((REPOSITORY / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]
    assert {f"{folder}/__init__.py" for folder in build["package-dir"].values()} <= names  # or it does not build
    assert not any(name.startswith(("tests/", ".git/", ".venv/")) or name.endswith(".pyc") for name in names)
