"""What every reader must do. A new format adds a line to FORMATS."""

import codecs
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rethread.clients import CLIENTS, client_named
from rethread.clients.base import Reader
from rethread.clients.reading.jsonl import UNREADABLE_FILE
from rethread.clients.reading.opening import HEAD_BYTES
from tests.transcripts import ClaudeSession, CodexRollout

from . import samples
from .imported import imported
from .opencode import samples as opencode_samples
from .pi import samples as pi_samples


@dataclass
class Format:
    """`writer(home)` has `path`, `name`, `user(text)`, `assistant(text)` and `tool(name, arguments, output)`."""

    client: str
    writer: Callable
    inject: Callable = lambda writer, text: writer.inject(text)  # text that the client sends in the user's role
    layout: str = "lines"  # or "document", or "binary"
    has_results: bool = True
    has_compactions: bool = False  # and its writer has `compact()`
    is_followed: bool = False  # its writer puts it in the client's own folder


def remind(writer, text):
    writer.user(f"<system-reminder>{text}</system-reminder>")


def describe_environment(writer, text):
    writer.message("user", f"<environment_context>{text}</environment_context>")


FORMATS = [
    Format("claude-code", ClaudeSession, remind, has_compactions=True, is_followed=True),
    Format("codex", CodexRollout, describe_environment, has_compactions=True, is_followed=True),
    Format("gemini-cli", samples.GeminiLog, has_compactions=True, is_followed=True),
    Format("gemini-cli", samples.GeminiJson, layout="document"),
    Format("cursor", samples.CursorTranscript, has_results=False, is_followed=True),
    Format("pi", pi_samples.PiSession, has_compactions=True, is_followed=True),
    Format("pi", pi_samples.PiSession1, has_compactions=True, is_followed=True),
    Format("opencode", opencode_samples.OpenCodeDatabase1, layout="binary", has_compactions=True, is_followed=True),
    Format("opencode", opencode_samples.OpenCodeDatabase2, layout="binary", has_compactions=True, is_followed=True),
    Format("opencode", opencode_samples.OpenCodeExport1, layout="document", has_compactions=True),
    Format("opencode", opencode_samples.OpenCodeExport2, layout="document", has_compactions=True),
    Format("opencode", opencode_samples.OpenCodeFolders, layout="document", has_compactions=True),
    Format("claude-ai", samples.ClaudeAiExport, layout="document"),
    Format("claude-ai", samples.ClaudeAiZip, layout="binary"),
    Format("chatgpt", samples.ChatGptExport, layout="document"),
    Format("chatgpt", samples.ChatGptZip, layout="binary"),
    Format("message-file", samples.OpenAiList, layout="document"),
    Format("message-file", samples.OpenAiLines),
    Format("message-file", samples.AnthropicRequest, layout="document"),
]
REQUEST = 'Rename the "größe" column, 请保留顺序 😀\n\tand C:\\udata too.'
OUTPUT = "14 rows\r\nin <orders>"


def every(is_wanted=lambda form: True):
    forms = list(filter(is_wanted, FORMATS))
    return pytest.mark.parametrize("form", forms, ids=[form.writer.__name__ for form in forms])


def conversation(form, home):
    writer = form.writer(home)
    writer.user(REQUEST)
    writer.tool("query", {"sql": "select 1", "limit": 2.5}, OUTPUT)
    writer.assistant("It is renamed.")
    return writer


def claimants(path):
    head = path.read_bytes()[:HEAD_BYTES]
    return [client.name for client in CLIENTS if client.reader.recognises(path, head)]


def test_every_reader_is_under_contract():
    readers = {client.name for client in CLIENTS if type(client.reader) is not Reader}
    assert readers == {form.client for form in FORMATS}


@every()
def test_only_its_own_reader_claims_a_file_whatever_it_is_called_or_quotes(form, home):
    writer = conversation(form, home)
    lookalike = {"sessionId": "s", "projectHash": "p", "parentUuid": None, "type": "session_meta", "payload": {}}
    lookalike |= {"chat_messages": [], "mapping": {"a": {"message": None}}, "role": "user", "content": "hi"}
    writer.tool("inspect", lookalike, json.dumps(lookalike))
    assert claimants(writer.path) == [form.client]
    assert claimants(writer.path.rename(writer.path.with_name("renamed.dat"))) == [form.client]


@every(lambda form: form.layout != "binary")
def test_a_first_message_longer_than_the_head_does_not_hide_the_format(form, home):
    writer = form.writer(home)
    writer.user("long " * HEAD_BYTES)
    writer.assistant("Yes.")
    assert claimants(writer.path) == [form.client]


@every()
async def test_a_conversation_is_stored_word_for_word_and_in_order(form, home):
    stored = await imported(conversation(form, home).path)
    items = [item for item in stored.items if item.role != "system"]
    call, *results = items[1:-1]
    assert [(item.role, item.text) for item in (items[0], items[-1])] == [
        ("user", REQUEST),
        ("assistant", "It is renamed."),
    ]
    assert (call.kind, call.tool, call.arguments) == ("call", "query", {"sql": "select 1", "limit": 2.5})
    assert [(item.role, item.tool, item.text) for item in results] == [("tool", "query", OUTPUT)] * form.has_results
    assert (stored.thread.client, stored.thread.title[:10]) == (form.client, REQUEST[:10])
    assert not stored.report.unreadable


@every()
async def test_a_second_run_adds_only_what_is_new(form, home):
    writer = conversation(form, home)
    first = await imported(writer.path)
    assert (await imported(writer.path)).report.items == 0
    for _ in range(2):
        writer.user("Go on.")
        writer.assistant("Done.")
    later = await imported(writer.path)
    assert later.report.items == 4
    assert later.thread.id == first.thread.id
    assert later.texts("user") == [REQUEST, "Go on.", "Go on."]


@every()
async def test_a_file_saved_again_adds_nothing(form, home):
    path = conversation(form, home).path
    await imported(path)
    copy = path.with_name("copy")
    copy.write_bytes(path.read_bytes())
    copy.replace(path)
    assert (await imported(path)).report.items == 0


@every()
async def test_two_conversations_that_open_alike_stay_apart(form, home):
    stored = await imported(conversation(form, home).path, conversation(form, home).path)
    assert len(stored.threads) == 2
    assert stored.texts("user") == [REQUEST] * 2


@every()
async def test_injected_text_is_kept_but_is_never_the_users_word(form, home):
    writer = conversation(form, home)
    form.inject(writer, "Scrap the export.")
    writer.assistant("Noted.")
    stored = await imported(writer.path)
    assert stored.texts("user") == [REQUEST]
    assert any("Scrap the export." in text for text in stored.texts(kind="context"))


@every(lambda form: form.has_compactions)
async def test_a_compaction_opens_a_window_and_neither_loses_nor_repeats(form, home):
    writer = conversation(form, home)
    writer.compact()
    writer.user("Go on.")
    stored = await imported(writer.path)
    assert [(item.text, item.window) for item in stored.items if item.role == "user"] == [(REQUEST, 1), ("Go on.", 2)]
    assert (stored.texts("assistant"), stored.texts(kind="result")) == (["It is renamed."], [OUTPUT])


@every(lambda form: form.is_followed)
async def test_a_transcript_is_found_in_its_clients_folder(form, home):
    writer, client = conversation(form, home), client_named(form.client)
    assert (await imported()).thread.name == writer.name
    assert client.reader.locate(writer.name)
    assert client.reader.locate("*") == client.reader.locate("../..") == []


@every(lambda form: form.layout != "binary")
async def test_a_file_as_windows_saves_it_reads_the_same(form, home):
    path = conversation(form, home).path
    clean = await imported(path, folder=home / "other store")
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n\r\n")
    stored = await imported(path)
    assert [item.text for item in stored.items] == [item.text for item in clean.items] != []
    assert not stored.report.unreadable


@every(lambda form: form.layout != "binary")
async def test_half_an_emoji_costs_nothing_else(form, home):
    writer = conversation(form, home)
    writer.user("cut \ud83d here, \ude00 and here, but not in \\ud83d")
    [_, cut] = (await imported(writer.path)).texts("user")
    assert cut == "cut \ufffd here, \ufffd and here, but not in \\ud83d"


@every(lambda form: form.client in ("claude-code", "codex", "gemini-cli") and form.layout == "lines")
async def test_a_token_count_that_makes_no_sense_costs_no_message(form, home):
    writer = conversation(form, home)
    if form.client == "codex":
        usage = {"type": "token_count", "info": {"last_token_usage": {"total_tokens": 1}}}
        writer.write({"type": "event_msg", "payload": usage})
    text, changed = re.subn(r'("total"|_tokens"): ?\d+', r"\1: -5", writer.path.read_text(encoding="utf-8"))
    writer.path.write_text(text, encoding="utf-8")
    stored = await imported(writer.path)
    assert changed
    assert (stored.texts("assistant"), stored.report.unreadable) == (["It is renamed."], {})


@every(lambda form: form.layout == "lines")
async def test_a_torn_line_is_reported_and_the_rest_is_read(form, home):
    writer = conversation(form, home)
    writer.user("Go on.")
    first, *rest = writer.path.read_bytes().splitlines(keepends=True)
    writer.path.write_bytes(b"".join([first, rest[0][:25] + b"\n", *rest]))
    stored = await imported(writer.path)
    assert stored.texts("user") == [REQUEST, "Go on."]
    assert list(stored.report.unreadable.values()) == [1]


@every()
async def test_a_file_caught_while_it_is_written_is_completed_later(form, home):
    writer = conversation(form, home)
    writer.user("Go on.")
    whole = writer.path.read_bytes()
    writer.path.write_bytes(whole[:-70])
    await imported(writer.path)
    writer.path.write_bytes(whole)
    assert (await imported(writer.path)).texts("user") == [REQUEST, "Go on."]


@every()
def test_damage_anywhere_gives_a_count_or_a_reason_and_never_a_crash(form, home):
    path, client = conversation(form, home).path, client_named(form.client)
    whole = path.read_bytes()

    @settings(max_examples=60)
    @given(st.integers(0, len(whole)), st.integers(0, 40), st.sampled_from([b"", b"null", b'":[{"', b"\xff", b"\n"]))
    def read(start, length, filling):
        path.write_bytes(whole[:start] + filling + whole[start + length :])
        with suppress(*UNREADABLE_FILE):
            claimants(path)
            for transcript in client.reader.contents(path):
                assert [batch.is_last for batch in client.reader.read(transcript, None)][-1]

    read()
