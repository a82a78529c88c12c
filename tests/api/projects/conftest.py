from contextlib import asynccontextmanager

import pytest

from tests.agents import connect
from tests.transcripts import ClaudeSession


class Conversation:
    """A session of Claude Code, whose model calls tools as `await conversation.agent.tool(...)`."""

    def __init__(self, connection, home, folder):
        self._connection = connection
        self.session = ClaudeSession(home, cwd=str(folder))
        self.name = self.session.name

    def hears(self, text):
        self.session.user(text)
        return self

    @property
    def agent(self):
        return self._connection.given(self.session.calling())

    async def set_rule(self, text, target="migrations"):
        arguments = {"kind": "update_constraint", "target": target, "text": text, "source": text}
        return await self.agent.call("record_decision", scope="project", **arguments)

    async def lift_rule(self, source, target="migrations"):
        arguments = {"kind": "drop_constraint", "target": target, "source": source}
        return await self.agent.call("record_decision", scope="project", **arguments)

    async def rules_in_hint(self):
        lines = (await self.agent.thread_hint()).partition("Project rules, from the user:\n")[2].splitlines()
        end = next((place for place, line in enumerate(lines) if not line.startswith('- "')), 0)
        return [line[3:-1] for line in lines[:end]]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "shop" / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder.parent)
    return folder.parent


@pytest.fixture
def claude_code(home, shop):
    """Gives a function that starts a conversation with the user's first message."""

    @asynccontextmanager
    async def running():
        async with connect("claude-code") as connection:
            yield lambda text="Hello.", folder=shop: Conversation(connection, home, folder).hears(text)

    return running
