import json

from rethread.api.admin.setup import apply, changes_for, this_installation
from rethread.clients import client_named
from rethread.clients.folders import application_settings
from tests.agents import connect


def test_set_up_reaches_the_edition_that_is_installed():
    (user := application_settings() / "Code - Insiders" / "User").mkdir(parents=True)
    apply(changes_for(client_named("vscode"), this_installation()))
    server = json.loads((user / "mcp.json").read_bytes())["servers"]["rethread"]
    assert (server["type"], server["args"][-1]) == ("stdio", "serve")
    assert "thread_hint" in (user / "prompts" / "rethread.instructions.md").read_text(encoding="utf-8")
    assert not (application_settings() / "Code").exists()


async def test_each_chat_keeps_its_own_notes_without_naming_a_thread():
    async with connect("Visual Studio Code") as agent:
        first, second = (agent.given({"vscode.conversationId": chat}) for chat in ("one", "two"))
        await first.write_note(path="checkpoint.md", text="Half the columns are renamed.")
        await second.write_note(path="checkpoint.md", text="The report is next.")
    async with connect("Visual Studio Code") as agent:
        hint = await agent.given({"vscode.conversationId": "one"}).thread_hint()
    assert "Half the columns" in hint
    assert "report" not in hint
