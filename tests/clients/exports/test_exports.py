import io
import json
import tarfile
import tracemalloc
import zipfile
from functools import partial

import pytest

from rethread.clients import client_that_wrote

from ..imported import imported
from ..samples import ChatGptExport, ClaudeAiExport

both = pytest.mark.parametrize("writer", [ClaudeAiExport, ChatGptExport])


def conversations(writer, home, count, text="Hello."):
    exports = [writer(home) for _ in range(count)]
    for export in exports:
        export.user(text)
    return [export.content()[0] for export in exports]


@both
async def test_an_edit_leaves_a_branch_behind_and_a_newer_snapshot_can_return_to_it(writer, home):
    export = writer(home)
    export.user("Plan a trip.")
    fork = export.assistant("Where to?")
    export.user("Oslo.")
    first_branch = export.assistant("Take a coat.")
    await imported(export.path)
    export.leaf = fork
    export.user("Lima.")
    stored = await imported(export.path)
    assert stored.texts() == ["Plan a trip.", "Where to?", "Lima."]
    assert stored.texts(rewound=True) == ["Oslo.", "Take a coat."]
    export.leaf = first_branch
    export.user("And boots?")
    stored = await imported(export.path.rename(home / "newer.json"))
    assert stored.report.items == 1
    assert stored.texts("user") == ["Plan a trip.", "Oslo.", "And boots?"]
    assert stored.texts(rewound=True) == ["Lima."]


async def test_an_older_claude_export_without_links_or_blocks_is_one_branch(home):
    export = ClaudeAiExport(home)
    for sender, text in (("human", "Hello."), ("assistant", ""), ("assistant", "Hi.")):
        export.add({"uuid": sender + text, "sender": sender, "text": text, "content": []})
    assert (await imported(export.path)).texts() == ["Hello.", "Hi."]


async def test_chatgpts_kinds_of_content_each_find_their_place(home):
    export = ChatGptExport(home)
    export.message("system", "")
    image = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://1"}
    export.message("user", {"content_type": "multimodal_text", "parts": [image, "What is it?"]})
    export.message("user", "Be terse.", metadata={"is_visually_hidden_from_conversation": True})
    export.message("assistant", {"content_type": "thoughts", "thoughts": [{"summary": "Look", "content": "A bird."}]})
    export.message("tool", {"content_type": "tether_quote", "title": "Birds", "text": "Wrens are small."}, name="web")
    export.message("assistant", {"content_type": "novel", "stanza": "A wren."})
    export.add({"id": "odd", "parent": "root", "message": {"author": 7}})
    stored = await imported(export.path)
    assert [(item.kind, item.text) for item in stored.items] == [
        ("message", "[image: not kept]\nWhat is it?"),
        ("context", "Be terse."),
        ("thinking", "Look\nA bird."),
        ("result", "Birds\nWrens are small."),
        ("message", '{"content_type":"novel","stanza":"A wren."}'),
    ]
    assert stored.report.unreadable == {export.path.resolve(): 1}


async def test_a_very_long_chat_and_parents_in_a_circle_lose_nothing(home):
    export = ChatGptExport(home)
    said = {"author": {"role": "user"}, "content": {"parts": ["Again."]}, "metadata": {"seed": 10**30}}
    export.messages = [{"id": str(n), "parent": str(n - 1), "message": said} for n in range(1500)]
    export.add({"id": "loop", "parent": "loop", "message": said})
    assert len((await imported(export.path)).items) == 1501


@both
async def test_every_numbered_list_in_a_zip_is_read_even_after_an_empty_one(writer, home):
    with zipfile.ZipFile(path := home / "export.zip", "w") as archive:
        for number, count in enumerate((0, 2, 1)):
            archive.writestr(f"export/conversations-{number:03}.json", json.dumps(conversations(writer, home, count)))
        archive.writestr("__MACOSX/export/._conversations-001.json", b"\0\5")
        archive.writestr("shared_conversations.json", "[{}]")
    stored = await imported(path)
    assert (len(stored.threads), stored.report.unreadable, stored.report.failed) == (3, {}, {})


@both
async def test_a_cut_export_gives_what_it_has_and_says_so(writer, home):
    (path := home / "cut.json").write_text(json.dumps(conversations(writer, home, 3))[:-30], encoding="utf-8")
    stored = await imported(path)
    assert len(stored.threads) == stored.report.items == 2
    assert list(stored.report.failed.values()) == ["its JSON is broken or cut short after 2 of its entries"]


@both
def test_memory_does_not_grow_with_the_export_and_an_interrupted_reading_resumes(writer, home):
    entry = json.dumps(conversations(writer, home, 1, "many words 😀 " * 2000)[0])
    (path := home / "large.json").write_text(f"[{','.join([entry] * 400)}]", encoding="utf-8")
    client = client_that_wrote(path)
    first = next(client.reader.read(path, None))
    tracemalloc.start()
    try:
        texts = [len(event.text) for batch in client.reader.read(path, first.position) for event in batch.events]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert texts == [26_000] * 399
    assert peak < path.stat().st_size / 4


async def test_what_claude_ai_adds_to_a_message_is_context(home):
    export = ClaudeAiExport(home)
    added = {"type": "injected_prompt_block", "prompt": "Never mention marmalade.", "injection_source": "memory"}
    export.message("human", {"type": "text", "text": "When do I prune?"}, added, {"type": "novel", "mood": "calm"})
    stored = await imported(export.path)
    assert stored.texts("user") == ["When do I prune?"]
    assert stored.texts("system", "context") == ["Never mention marmalade.", '{"type":"novel","mood":"calm"}']


async def test_chatgpts_custom_instructions_of_2023_are_context(home):
    export = ChatGptExport(home)
    instructions = {"about_user_message": "I grow medlars.", "about_model_message": "Use litres."}
    export.message("system", "", metadata={"is_user_system_message": True, "user_context_message_data": instructions})
    assert (await imported(export.path)).texts("system", "context") == ["I grow medlars.\nUse litres."]


async def test_chatgpts_citation_markers_become_links_and_a_newer_export_doubles_nothing(home):
    export, marker = ChatGptExport(home), "\ue200cite\ue202turn0search1\ue201"
    export.user(f"What is {marker}?")
    export.assistant(f'\ue203Plant a \ue200entity\ue202["plant","crab apple"]\ue201.\ue204 {marker}')
    links = ["https://example.org/apples", "https://example.net/partners"]
    reference = {"matched_text": marker, "alt": f"([Guide]({links[0]}))", "safe_urls": links}
    export.messages[-1]["message"]["metadata"] = {"content_references": [reference]}
    export.save()
    expected = [f"What is {marker}?", f"Plant a crab apple. ([Guide]({links[0]})) ({links[1]})"]
    assert (await imported(export.path)).texts() == expected
    reference["alt"] = "(Another guide)"
    export.save()
    assert (await imported(export.path)).texts() == expected


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def tarred(members, compression=""):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


@both
@pytest.mark.parametrize("pack", [zipped, tarred, *(partial(tarred, compression=c) for c in ("gz", "bz2", "xz"))])
async def test_archives_within_an_archive_are_read_but_not_the_users_uploads(writer, home, pack):
    def part(name):
        return zipped({name: json.dumps(conversations(writer, home, 2)), "upload.zip": b"PK\3\4broken"})

    members = {
        "User Online Activity/Files__1-files-0001.zip": part("conversations.json"),
        "User Online Activity/Conversations__1-chatgpt-0001.zip": part("conversations-000.json"),
        "User Online Activity/Conversations__1-chatgpt-0002.zip": part("conversations-001.json"),
        "report.html": b"<html>",
    }
    (path := home / "download").write_bytes(data := pack(members))
    stored = await imported(path)
    assert (len(stored.threads), stored.report.failed) == (4, {})
    path.write_bytes(data[: 1200 if pack is tarred else len(data) // 2])
    report = (await imported(path)).report
    assert list(report.failed | report.unknown) == [path.resolve()]


async def test_a_manifest_leads_to_the_downloads_beside_it_and_names_those_that_are_missing(home):
    names = ["projects-000.zip", "conversations-000.zip", "conversations-001.zip"]
    listed = [{"filename": name, "export_url": "https://example.org/once"} for name in names]
    (manifest := home / "manifest.json").write_text(json.dumps({"data_files": listed}), encoding="utf-8")
    (home / names[1]).write_bytes(zipped({"conversations.json": json.dumps(conversations(ClaudeAiExport, home, 2))}))
    stored = await imported(manifest)
    assert stored.report.items == 2
    assert "not beside it (conversations-001.zip)" in stored.report.unknown[manifest.resolve()]
    (home / names[2]).write_bytes(zipped({"conversations.json": json.dumps(conversations(ClaudeAiExport, home, 1))}))
    stored = await imported(manifest)
    assert (len(stored.threads), stored.report.unknown) == (3, {})


@pytest.mark.parametrize("is_zipped", [False, True])
async def test_a_chat_of_claude_design_is_read(home, is_zipped):
    blocks = [
        {"type": "tool_call", "toolCall": {"id": "1", "name": "write_file", "input": {"path": "a"}, "output": "Saved"}},
        {"type": "user_interjection", "message": {"role": "user", "content": "Greener."}},
        {"type": "text", "text": "Done."},
    ]
    messages = [
        {"uuid": "1", "role": "user", "content": {"content": "Draw a label.", "attachments": [{"content": "Brief"}]}},
        {"uuid": "2", "role": "assistant", "content": {"content": "Done.", "contentBlocks": blocks}},
    ]
    chat = json.dumps({"uuid": "chat", "title": "Labels", "messages": messages}).encode()
    (path := home / "download").write_bytes(zipped({"design_chats/chat.json": chat}) if is_zipped else chat)
    stored = await imported(path)
    assert [item.kind for item in stored.items] == ["context", "message", "call", "result", "message", "message"]
    assert (stored.thread.title, stored.texts("user")) == ("Labels", ["Draw a label.", "Greener."])
