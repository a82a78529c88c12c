import json
import tracemalloc
import zipfile

import pytest

from rethread.clients import client_that_wrote

from .imported import imported
from .samples import ChatGptExport, ClaudeAiExport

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
    first = next(client.read(path, None))
    tracemalloc.start()
    try:
        texts = [len(event.text) for batch in client.read(path, first.position) for event in batch.events]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert texts == [26_000] * 399
    assert peak < path.stat().st_size / 4
