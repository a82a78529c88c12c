import subprocess
import sys

from tests.cli.people import converse
from tests.transcripts import ClaudeSession

AS_ON_WINDOWS = """
import os, types, click.core
from rethread.cli import main
click.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
main("win32")
"""


def on_windows(*arguments):
    command = [sys.executable, "-c", AS_ON_WINDOWS, *arguments]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


async def test_a_query_stays_text(project):
    (project / "src" / "cart.py").touch()
    queries = ("*.py", "~/notes", "$HOME")
    await converse("shop", *(f"Look in {query} first." for query in queries))
    for query in queries:
        assert f"Look in {query} first." in on_windows("search", "--exact", query).stdout


def test_paths_take_a_tilde_and_wildcards(home):
    for name in ("a[1]", "a1"):
        (home / name).mkdir()
        ClaudeSession(home, cwd=str(home / name)).user(f"Paint {name}.")
    assert "2 new items" in on_windows("import", "~/.claude/**/*.jsonl").stdout
    assert "Paint a[1]." in on_windows("threads", "-p", "~/a[1]").stdout
    assert "more than one" in on_windows("threads", "-p", "~/a*").stderr
    on_windows("export", "~/all.md")
    assert (home / "all.md").is_file()
