import shutil
import sqlite3
import sys

import pytest
from msgspec.structs import replace

from rethread.api.admin.doctor import examine
from rethread.api.admin.setup import apply, changes_for, this_installation
from rethread.clients import client_named
from rethread.server.handshake import check_handshake
from tests.agents import rethread
from tests.cli.admin.test_setup import offline, set_up, write  # noqa: F401
from tests.transcripts import ClaudeSession


async def troubles(home):
    return {found.subject: found async for found in examine(home / "store") if found.state != "ok"}


def test_doctor_reports_each_trouble_and_mends_the_safe_ones(home):
    moved = replace(this_installation(reset=True), command=("/gone/python", "-m", "rethread.cli"))
    apply(changes_for(client_named("codex"), moved))
    session = ClaudeSession(home)
    session.user("Paint the fence.")
    rethread("import")
    session.user("Then mend the gate.")
    shutil.rmtree(home / "store" / "index")

    done = rethread("doctor", check=False)
    assert done.returncode == 1
    for words in ("Codex: Its settings are out of date", "behind on 1 transcript", "index: It lacks 1 record"):
        assert words in done.stdout
    assert "rethread setup claude-code" in done.stdout

    lines = rethread("doctor", "--fix").stdout.splitlines()
    assert "ok      Codex: It is set up, with --reset." in lines
    assert any(line.startswith("ok      server: It offered 10 tools") for line in lines)
    assert [line.split()[1:3] for line in lines if line.startswith("note")] == [["Claude", "Code:"]]


async def test_a_client_that_uses_another_store_is_not_moved_to_this_one(home, monkeypatch):
    monkeypatch.setenv("RETHREAD_HOME", str(home / "store-2"))
    set_up("codex")
    monkeypatch.setenv("RETHREAD_HOME", str(home / "store"))
    found = (await troubles(home))["Codex"]
    assert (found.state, found.repair) == ("broken", None)


@pytest.mark.parametrize(
    ("name", "path", "text", "words"),
    [
        ("claude-code", ".claude/settings.json", '{"disableAllHooks": true}', "disableAllHooks"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n", "features.hooks"),
        ("codex", ".codex/config.toml", "[features]\ncodex_hooks = false\n", "features.codex_hooks"),
        ("gemini-cli", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}}', "hooksConfig.enabled"),
        ("gemini-cli", ".gemini/settings.json", '{"hooksConfig": {"disabled": ["rethread"]}}', "hooksConfig.disabled"),
        ("gemini-cli", ".gemini/settings.json", '{"mcp": {"allowed": ["mail"]}}', "mcp.allowed"),
        ("gemini-cli", ".gemini/settings.json", '{"mcp": {"excluded": ["rethread"]}}', "mcp.excluded"),
        ("gemini-cli", ".gemini/mcp-server-enablement.json", '{"rethread": {"enabled": false}}', "gemini mcp enable"),
    ],
)
async def test_a_setting_that_turns_the_hooks_off_is_named(home, name, path, text, words):
    write(home / path, text)
    set_up(name)
    [found] = [found async for found in examine(home / "store") if found.subject == client_named(name).label]
    assert found.state == "broken"
    assert words in found.text


async def test_only_switches_of_our_own_hooks_and_server_count(home):
    write(home / ".gemini" / "settings.json", '{"mcp": {"allowed": ["rethread"]}, "hooksConfig": {"disabled": ["a"]}}')
    hooks = write(home / ".codex" / "hooks.json", '{"hooks": {"Stop": [{"hooks": [{"command": "beep"}]}]}}')
    config = write(hooks.with_name("config.toml"), f"[hooks.state.'{hooks.resolve()}:stop:0:0']\nenabled = false\n")
    set_up("gemini-cli")
    set_up("codex")
    assert await troubles(home) == {}
    write(config, config.read_text(encoding="utf-8").replace(':stop:1:0"]\n', ':stop:1:0"]\nenabled = false\n'))
    assert ":stop:1:0.enabled` is false" in (await troubles(home))["Codex"].text


async def test_a_damaged_store_and_a_missing_vocabulary_are_reported_and_left_alone(home):
    assert await troubles(home) == {}
    database = home / "store" / "rethread.db"
    damaged = database.read_bytes()[:-4096] + b"\xff" * 4096
    database.write_bytes(damaged)
    next((home / "store").glob("*.tiktoken")).unlink()
    found = await troubles(home)
    assert "Restore a backup" in found["store"].text
    assert found["vocabulary"].repair
    assert database.read_bytes() == damaged


async def test_a_server_that_does_not_start_is_reported_with_its_last_words():
    broken = replace(this_installation(), command=(sys.executable, "-m", "no_such_module"))
    found = await check_handshake(broken)
    assert found.state == "broken"
    assert "No module named no_such_module" in found.text


async def test_a_database_cut_to_nothing_is_not_taken_for_a_new_one(home):
    assert await troubles(home) == {}
    (database := home / "store" / "rethread.db").write_bytes(b"")
    assert "Restore a backup" in (await troubles(home))["store"].text
    assert database.stat().st_size == 0


@pytest.mark.parametrize(
    ("version", "has_bug", "is_refused"),
    [
        ("3.34.1", True, True),
        ("3.35.0", True, False),
        ("3.44.6", False, False),
        ("3.45.1", True, False),
        ("3.50.7", False, False),
        ("3.51.2", True, False),
        ("3.51.3", False, False),
    ],
)
async def test_sqlite_is_named_and_refused_only_if_it_is_too_old(home, monkeypatch, version, has_bug, is_refused):
    monkeypatch.setattr(sqlite3, "sqlite_version", version)
    monkeypatch.setattr(sqlite3, "sqlite_version_info", tuple(map(int, version.split("."))))
    found = {found.subject: found.text async for found in examine(home / "store")}
    named = found["store" if is_refused else "SQLite"]
    assert version in named
    assert ("WAL-reset" in named, "needs SQLite 3.35.0" in named) == (has_bug and not is_refused, is_refused)
