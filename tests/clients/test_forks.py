import asyncio
import time
from datetime import UTC, datetime

import pytest

from tests import transcripts
from tests.agents import connect
from tests.transcripts import ClaudeSession, CodexRollout

from .opencode import samples as opencode_samples
from .pi.samples import PiSession


def claude_code(home):
    session = ClaudeSession(home)
    return session, session.records, lambda count: session.fork(session.records[:count])


def pi(home):
    session = PiSession(home)

    def fork(count):
        del session.records[count:]
        return session.fork()

    return session, session.records, fork


def codex(home):
    session = CodexRollout(home)

    def fork(count):
        base = {"thread_id": session.name, "end_ordinal_exclusive": count}
        return CodexRollout(home, first_ordinal=count, forked_from_id=session.name, history_base=base)

    return session, session.records, fork


def opencode(home):
    session = opencode_samples.OpenCodeDatabase2(home)
    return session, session.messages, lambda count: session.fork(session.messages[:count])


class Now:
    """Stands in for the start of the samples' clock, so that records and notes are timed alike."""

    def __add__(self, _):
        return datetime.now(UTC)


@pytest.mark.parametrize("start", [claude_code, pi, codex, opencode])
async def test_a_fork_from_an_earlier_message_inherits_nothing_written_after_it(home, monkeypatch, start):
    monkeypatch.setattr(transcripts, "_START", Now())
    monkeypatch.setattr(opencode_samples, "_clock", iter(lambda: time.time_ns() // 10**6, None))
    session, records, fork_after = start(home)
    session.user("Add a cart.")
    async with connect(thread=session.name) as agent:
        await agent.write_note(path="checkpoint.md", text="cart added")
        await asyncio.sleep(0.002)  # OpenCode counts whole milliseconds
        session.assistant("Added.")
        shared = len(records)
        session.user("Now the refunds.")
        await agent.write_note(path="checkpoint.md", text="refunds added")
        await agent.record_decision(kind="add_goal", target="refunds")
        fork = fork_after(shared)
        for _ in ("before its first prompt", "after it"):
            hint = await agent.thread_hint(thread=fork.name)
            assert ("cart added" in hint, "refunds" in hint) == (True, False)
            fork.user("Now the coupons.")
