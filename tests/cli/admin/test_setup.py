import json
import os
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest

from rethread.api.admin.setup import apply, changes_for, check_lasting, this_installation
from rethread.clients import client_named
from rethread.clients.claude_code.setup import PLUGIN
from rethread.clients.claude_desktop import PREFERENCES, config_folder
from rethread.storage.errors import RethreadError
from tests.agents import rethread
from tests.transcripts import ClaudeSession
from tests.vocabulary import install_vocabulary


@pytest.fixture(autouse=True)
def offline(home, monkeypatch):
    """With the vocabulary in place set-up fetches nothing, and with no PATH it finds no client of this machine's."""
    install_vocabulary(home / "store")
    monkeypatch.setenv("PATH", "")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "store" not in path.parts)
    return {path: path.read_bytes() for path in found}


def set_up(name, **options):
    return apply(changes_for(client_named(name), this_installation(reset=options.pop("reset", False)), **options))


def test_setup_finds_the_clients_shows_its_changes_backs_up_and_can_be_repeated_and_undone(home):
    config = write(home / ".codex" / "config.toml", '# mine\n[mcp_servers.mail.env]\nKEY = "hunter2"\n')
    write(config_folder() / "claude_desktop_config.json", '{"theme": "dark"}')
    ClaudeSession(home).user("An old conversation.")
    before = files_in(home)

    preview = rethread("setup", "--dry-run").stdout
    assert "+[mcp_servers.notes]" in preview
    assert "hunter2" not in preview
    assert files_in(home) == before

    output = rethread("setup", input="").stdout
    assert all(words in output for words in ("Codex", "Claude Code", "Claude Desktop", PREFERENCES, "rethread import"))
    [backup] = config.parent.glob("config.toml.*.bak")
    assert backup.read_bytes() == before[config]
    server = tomllib.loads(config.read_text(encoding="utf-8"))["mcp_servers"]["notes"]
    assert (server["command"], server["env"]) == (sys.executable, {"RETHREAD_HOME": str(home / "store")})

    installed = files_in(home)
    again = rethread("setup", "--import").stdout
    assert again.count("Already set up.") == 3
    assert "1 new item" in again
    assert files_in(home) == installed

    rethread("setup", "--remove")
    left = {path: data for path, data in files_in(home).items() if path.suffix != ".bak"}
    assert json.loads(left.pop(config.with_name("hooks.json"))) == {"hooks": {}}
    assert left == before
    assert not (home / ".claude" / "skills" / "rethread").exists()


def test_another_servers_secret_on_a_changed_line_is_kept_and_not_printed():
    secret = "Zq81mXv0PbT4kLw9RcY2"
    servers = {"mcpServers": {"mail": {"command": "mail", "env": {"MAIL_API_KEY": secret}}}}
    config = write(config_folder() / "claude_desktop_config.json", json.dumps(servers))
    output = rethread("setup", "claude-desktop").stdout
    assert "rethread.cli" in output
    assert secret not in output
    assert secret in config.read_text(encoding="utf-8")


def test_a_new_file_is_printed_only_in_a_dry_run():
    assert "SessionStart" in rethread("setup", "codex", "--dry-run").stdout
    assert "SessionStart" not in rethread("setup", "codex").stdout


def test_a_client_whose_config_is_in_the_way_is_left_alone_and_the_others_are_set_up(home):
    config = write(home / ".codex" / "config.toml", '[mcp_servers.notes]\ncommand = "sticky-notes"\n')
    (home / ".claude").mkdir()
    done = rethread("setup", check=False)
    assert done.returncode == 1
    assert "`mcp_servers.notes` is taken" in done.stderr
    assert list(config.parent.iterdir()) == [config]
    assert (home / ".claude" / "skills" / "rethread" / ".mcp.json").exists()


def test_any_other_client_gets_a_snippet_and_an_unknown_name_gets_the_choices():
    assert json.loads(rethread("setup", "other").stdout) == {"mcpServers": {"rethread": this_installation().server}}
    assert "No known client was found" in rethread("setup").stderr
    assert "claude-code" in rethread("setup", "clod", check=False).stderr


def test_setup_goes_on_without_the_vocabulary(home, monkeypatch):
    monkeypatch.setenv("RETHREAD_HOME", str(home / "empty"))
    monkeypatch.setenv("HTTPS_PROXY", "no-such-scheme://")  # fails before any connection is made
    done = rethread("setup", "codex")
    assert "Could not install the token vocabulary" in done.stderr
    assert (home / ".codex" / "config.toml").exists()


@pytest.mark.parametrize("name", ["claude-code", "codex"])
def test_reset_can_be_turned_on_and_off_again(home, name):
    def settings():
        return {path: data.split() for path, data in files_in(home).items() if path.suffix != ".bak"}

    set_up(name)
    plain = settings()
    set_up(name, reset=True)
    assert settings() != plain
    set_up(name)
    assert settings() == plain


def test_comments_that_follow_our_tables_outlast_a_change_of_mode_and_removal(home):
    set_up("codex", reset=True)
    config = home / ".codex" / "config.toml"
    first, *tables = config.read_text(encoding="utf-8").split("\n\n")
    comments = [f"# mine {number}" for number in range(len(tables))]
    write(config, "\n\n".join([first, *map("{}\n{}".format, comments, tables)]))
    set_up("codex")
    set_up("codex", remove=True)
    assert [line for line in config.read_text(encoding="utf-8").splitlines() if line] == comments


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [
        ("cursor", ".cursor/mcp.json", '{"mcpServers": {}}'),
        ("cursor", ".cursor/hooks.json", '{"version": 1, "hooks": {}}'),
        ("gemini-cli", ".gemini/settings.json", '{"mcpServers": {}}'),
        ("codex", ".codex/hooks.json", '{"hooks": {}}'),
        ("codex", ".codex/config.toml", "[features]\n"),
        ("codex", ".codex/config.toml", ""),
    ],
)
def test_removal_leaves_a_file_with_no_settings_as_it_was(home, name, path, text):
    config = write(home / path, text)
    set_up(name, reset=True)
    set_up(name, remove=True)
    assert config.read_text(encoding="utf-8") == text


def test_the_users_own_token_budget_stays_and_their_later_hook_keeps_its_place(home):
    config = write(home / ".codex" / "config.toml", "[features]\ntoken_budget = true\n")
    set_up("codex", reset=True)
    assert "left alone" in client_named("codex").setup.advice(this_installation(reset=True))
    hooks = json.loads(config.with_name("hooks.json").read_bytes())
    hooks["hooks"]["Stop"].append(mine := {"hooks": [{"type": "command", "command": "beep"}]})
    write(config.with_name("hooks.json"), json.dumps(hooks))
    set_up("codex", remove=True)
    assert config.read_text(encoding="utf-8") == "[features]\ntoken_budget = true\n"
    assert json.loads(config.with_name("hooks.json").read_bytes())["hooks"]["Stop"][1] == mine


@pytest.mark.skipif(os.name == "nt", reason="needs links and modes")
def test_a_linked_config_stays_a_link_and_keeps_its_mode(home):
    target = write(home / "dotfiles" / "desktop.json", '{"theme": "dark"}')
    target.chmod(0o640)
    config_folder().mkdir(parents=True)
    (link := config_folder() / "claude_desktop_config.json").symlink_to(target)
    set_up("claude-desktop")
    assert link.is_symlink()
    assert "rethread" in json.loads(target.read_bytes())["mcpServers"]
    assert target.stat().st_mode & 0o777 == 0o640


def test_a_file_that_changed_after_planning_or_is_not_utf8_is_not_overwritten():
    config = write(config_folder() / "claude_desktop_config.json", "{}")
    changes = changes_for(client_named("claude-desktop"), this_installation())
    write(config, '{"new": 1}')
    with pytest.raises(RethreadError, match="another program"):
        apply(changes)
    config.write_text("{}", encoding="utf-16")
    with pytest.raises(RethreadError, match="not UTF-8"):
        set_up("claude-desktop")


def test_an_environment_in_a_cache_is_refused(tmp_path):
    write(tmp_path / "tools" / "env" / "CACHEDIR.TAG", "")  # uv tags lasting environments too
    check_lasting(tmp_path / "tools" / "env")
    write(tmp_path / "cache" / "CACHEDIR.TAG", "")
    with pytest.raises(RethreadError, match="uv tool install"):
        check_lasting(tmp_path / "cache" / "archive-v0" / "env")


def test_desktops_config_is_found_on_each_system(home):
    assert config_folder("darwin") == home / "Library/Application Support/Claude"
    assert config_folder("linux") == home / ".config/Claude"
    assert config_folder("win32") == home / "AppData/Roaming/Claude"
    (package := home / "AppData/Local/Packages/Claude_pzs8sxrjxfjjc").mkdir(parents=True)
    assert config_folder("win32") == package / "LocalCache/Roaming/Claude"


def test_the_plugin_and_the_bundle_carry_the_packages_version():
    manifests = (PLUGIN / ".claude-plugin" / "plugin.json", Path(__file__).parents[3] / "manifest.json")
    assert {json.loads(path.read_bytes())["version"] for path in manifests} == {version("rethread-mcp")}
