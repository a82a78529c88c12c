"""What a forgetting keeps out of later imports, for every reader."""

import os
import shutil
import time

import pytest

from tests.api.data.test_forgetting import forget_now

from .imported import imported
from .samples import AnthropicRequest, CursorTranscript, OpenAiLines
from .test_contract import REQUEST, conversation, every

DATED = "<timestamp>Tuesday, Sep 8, 2026, 12:05 AM (UTC)</timestamp>\n"


def chat(writer, *replies, **options):
    for reply in replies:
        writer.user("Run the tests.", **options)
        writer.assistant(reply)
    return writer


@every()
async def test_a_forgotten_thread_is_counted_and_a_new_one_that_opens_alike_is_stored_whole(form, home):
    path = conversation(form, home).path
    first = await imported(path)
    await forget_now(thread=first.thread.name)
    os.utime(path)
    again = await imported(path)
    assert (again.items, again.report.forgotten) == ([], len(first.items))
    writer = form.writer(home)
    writer.user(REQUEST)
    writer.assistant("It cannot be done.")
    later = await imported(writer.path)
    assert (later.texts()[-2:], later.report.forgotten) == ([REQUEST, "It cannot be done."], 0)


async def test_a_new_cursor_chat_may_repeat_every_word(home):
    await forget_now(thread=(await imported(chat(CursorTranscript(home), "All pass.").path)).thread.name)
    new = chat(CursorTranscript(home), "All pass.")
    os.utime(new.path, (time.time() + 1,) * 2)
    assert (await imported()).texts() == ["Run the tests.", "All pass."]


async def test_a_cursor_chat_of_the_same_minute_is_a_copy_only_if_it_repeats_all(home):
    original = chat(CursorTranscript(home), "All pass.", before=DATED)
    await imported()
    await forget_now(thread=original.name)
    chat(CursorTranscript(home), "Two fail.", before=DATED)
    chat(CursorTranscript(home), "All pass.", before=DATED).user("Ship it.")
    assert sorted((await imported()).texts()) == ["Run the tests.", "Ship it.", "Two fail."]


async def test_a_cursor_subagent_may_say_what_its_parent_said(home):
    parent = chat(CursorTranscript(home), "On it.")
    await imported()
    chat(CursorTranscript(home, parent=parent.name), "On it.")
    assert (await imported()).texts("assistant") == ["On it."] * 2


@pytest.mark.parametrize("writer_of", [CursorTranscript, AnthropicRequest, OpenAiLines])
async def test_an_item_without_an_id_stays_out_of_older_and_newer_copies(writer_of, home):
    writer = chat(writer_of(home), "The word is xylocarp.")
    older = shutil.copyfile(writer.path, home / "older.json")
    stored = await imported(chat(writer, "All pass.").path)
    await forget_now(items=tuple(item.id for item in stored.items if "xylocarp" in item.text))
    newer = shutil.copyfile(chat(writer, "Still fine.").path, home / "newer.json")
    stored = await imported(writer.path, older, newer)
    assert sorted(stored.texts("assistant")) == ["All pass."] * 2 + ["Still fine."] * 2


async def test_a_request_that_was_never_answered_bars_no_conversation_that_goes_on_from_it(home):
    (request := AnthropicRequest(home)).user("Run the tests.")
    await forget_now(thread=(await imported(request.path)).thread.name)
    stored = await imported(chat(AnthropicRequest(home), "All pass.").path)
    assert [item.text for item in stored.items] == ["Be brief.", "Run the tests.", "All pass."]
