from rethread.api.settings import load_settings
from tests.clients.imported import imported
from tests.transcripts import CodexRollout


async def test_a_transcript_whose_lines_end_in_cr_is_refused_with_the_reason(home):
    rollout = CodexRollout(home)
    rollout.user("Paint the hangar.")
    rollout.path.write_bytes(rollout.path.read_bytes().replace(b"\n", b"\r"))
    [reason] = (await imported(rollout.path)).report.unknown.values()
    assert "CR" in reason


def test_a_choice_in_the_settings_may_be_in_capitals(home, monkeypatch):
    text = '[budget]\nscope = "Body_After_Prefix"\n[compaction]\nkeep = "TAIL"\n'
    (home / "config.toml").write_text(text, encoding="utf-8")
    monkeypatch.setenv("RETHREAD_SUMMARISER_API", "Ollama")
    settings = load_settings(home)
    assert (settings.budget.scope, settings.compaction.keep, settings.summariser.api) == (
        "body_after_prefix",
        "tail",
        "ollama",
    )
