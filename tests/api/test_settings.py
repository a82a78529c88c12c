import os

import pytest

from rethread.api.settings import load_settings
from rethread.storage.errors import RethreadError
from tests.agents import connect, rethread
from tests.transcripts import ClaudeSession


def test_the_environment_beats_the_file_however_that_was_saved(tmp_path, monkeypatch):
    text = '\ufeff[Budget]\r\n\r\nContext_Window = 8000\r\nscope = "body_after_prefix"\r\n'
    (tmp_path / "config.toml").write_bytes(text.encode())
    monkeypatch.setenv("RETHREAD_BUDGET_CONTEXT_WINDOW", "9000")
    monkeypatch.setenv("RETHREAD_PRIVACY_EXCLUDE", f"~/a{os.pathsep}~/b{os.pathsep}")
    settings = load_settings(tmp_path)
    assert (settings.budget.context_window, settings.budget.scope) == (9000, "body_after_prefix")
    assert settings.privacy.exclude == ("~/a", "~/b")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[budget]\nsoft_limit = 90", "budget.soft_limit"),
        ("[budget]\nsoft_limt = 0.5", "budget.soft_limt"),
        ("[budget]\nsoft_limit = 0.99", "hard_limit"),
        ('[compaction]\nkeep = "all"', "compaction.keep"),
        *(
            (f'[privacy]\nexclude = ["{entry}"]', "`privacy.exclude`")
            for entry in ("~/work/*", "$HOME/work", "~/$USER", "~/%NAME%", "work/conf", ".", "", "~nobodyx/work")
        ),
        ("[bugdet]", "bugdet"),
        ("[budget", "line 1|end of document"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, named):
    (tmp_path / "config.toml").write_text(text, encoding="utf-8")
    with pytest.raises(RethreadError, match=named):
        load_settings(tmp_path)


def test_a_bad_variable_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("RETHREAD_COMPACTION_KEEP_TOKENS", "lots")
    with pytest.raises(RethreadError, match="RETHREAD_COMPACTION_KEEP_TOKENS"):
        load_settings(tmp_path)


async def test_an_excluded_project_is_never_captured_and_its_agent_is_told(home, monkeypatch):
    monkeypatch.setenv("RETHREAD_PRIVACY_EXCLUDE", str(home / "clients"))
    monkeypatch.setenv("RETHREAD_PRIVACY_REACH", "all")
    private = ClaudeSession(home, cwd=str(home / "clients" / "acme"))
    private.user("confidential merger")
    ClaudeSession(home, cwd=str(home / "clients-site")).user("public merger")
    assert "excluded" in rethread("import").stderr
    async with connect() as agent:
        reply = await agent.given(private.calling()).search_history(query="merger", scope="all")
    assert "public" in reply
    assert "confidential" not in reply
    assert "excluded from capture" in reply
