import pytest

from rethread.clients import client_named

ATTACHED = "Scrap the cache."


@pytest.mark.parametrize(
    ("client", "event", "prompt"),
    [
        ("claude-code", "UserPromptSubmit", f"<ide_selection>{ATTACHED}</ide_selection>\nExplain it."),
        (
            "codex",
            "UserPromptSubmit",
            f"# Context from my IDE setup:\n{ATTACHED}\n## My request for Codex:\nExplain it.",
        ),
        ("gemini-cli", "BeforeAgent", f"Explain it.\n--- Content from referenced files ---\n{ATTACHED}"),
        ("pi", "", f'<file name="/srv/a.txt">\n{ATTACHED}\n</file>\nExplain it.'),
    ],
)
def test_a_prompt_hook_passes_on_only_what_the_user_typed(client, event, prompt):
    fields = {"session_id": "one", "hook_event_name": event} if event else {"thread": "one", "moment": "prompt"}
    assert client_named(client).hooks.event({**fields, "prompt": prompt}).prompt == "Explain it."
