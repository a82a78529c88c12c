from tests.agents import connect


async def test_each_chat_keeps_its_own_notes_without_naming_a_thread():
    async with connect("Visual Studio Code") as agent:
        first, second = (agent.given({"vscode.conversationId": chat}) for chat in ("one", "two"))
        await first.write_note(path="checkpoint.md", text="Half the columns are renamed.")
        await second.write_note(path="checkpoint.md", text="The report is next.")
    async with connect("Visual Studio Code") as agent:
        hint = await agent.given({"vscode.conversationId": "one"}).thread_hint()
    assert "Half the columns" in hint
    assert "report" not in hint
