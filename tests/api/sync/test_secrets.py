"""A store with `redact = false` holds pieces of secrets, which no pattern knows for what they are."""

import pytest

from rethread.api.projects.notes import write_project_note
from rethread.storage.errors import RethreadError
from tests.api.data.test_exporting import bring, export

from .machines import sent_by, sync_all

START, REST = "ghp_zanzibar7x", "m2pl5tn8rb4hd6fc1gs0yu7ae3"
KEY = START + REST


@pytest.fixture
async def desk(everyone):
    """It keeps secrets."""
    _, desk, _ = everyone
    (desk.folder / "config.toml").write_text("[privacy]\nredact = false\n", encoding="utf-8")
    await desk.stop()
    return await desk.start()


async def leaked(desk):
    await desk.sync()
    sent = sent_by(desk)
    return [piece for start in range(4, len(KEY) - 7) if (piece := KEY[start : start + 8]) in sent]


async def call_and_capture(desk, tool, **arguments):
    reply = await desk.call(tool, **arguments)
    blocks = [{"type": "tool_use", "id": "c", "name": f"mcp__rethread__{tool}", "input": arguments}]
    result = [{"type": "tool_result", "tool_use_id": "c", "content": reply}]
    messages = [{"role": "assistant", "content": blocks}, {"role": "user", "content": result}]
    await desk.call("append_history", messages=messages)


async def test_the_calls_that_appended_a_secret_in_parts_do_not_carry_them_off(desk):
    await desk.say("Hello")
    for part in (f"The key is {START}", REST):
        await call_and_capture(desk, "write_note", path="keys.md", text=part, append=True)
    assert await leaked(desk) == []


@pytest.mark.parametrize("redacts_by_then", [False, True])
async def test_a_reply_that_starts_inside_a_secret_does_not_leave(desk, redacts_by_then):
    item = await desk.say(f"Hello there. {'And more. ' * 9}The key is {KEY}")
    await call_and_capture(desk, "read_history", id=item, offset=120)
    assert REST in await desk.call("read_history", id=item + 2)
    if redacts_by_then:
        (desk.folder / "config.toml").unlink()
        await desk.stop()
        await desk.start()
    assert await leaked(desk) == []


async def test_nor_does_it_leave_from_a_store_that_imported_it(desk, everyone, tmp_path):
    item = await desk.say(f"Hello there. {'And more. ' * 9}The key is {KEY}")
    await call_and_capture(desk, "read_history", id=item, offset=120)
    laptop = everyone[2]
    await bring(await export(tmp_path / "all.jsonl", folder=desk.folder), laptop.folder)
    assert REST in await laptop.call("read_history", id=item + 2)
    assert await leaked(laptop) == []


async def test_a_hint_that_cut_a_secret_stays_and_the_other_machine_makes_its_own(desk, everyone):
    await desk.say("Hello")
    await desk.call("write_note", path="checkpoint.md", text="".join(f"{'=' * n} {KEY}" for n in range(150)))
    await desk.call("record_decision", kind="add_goal", target="rotate", text=f"{KEY}/" * 40)
    await desk.thread("shop").compact("summary")
    assert await leaked(desk) == []
    await sync_all(laptop := everyone[2])
    assert "rotate" in (window := str(await laptop.thread("shop").messages()))
    assert "not sent" not in window


@pytest.mark.parametrize("is_old", [False, True])
async def test_a_title_that_ends_inside_a_secret_leaves_without_it(desk, is_old):
    await desk.say(request := f"{'Please ' * 8}use {KEY}")
    if is_old:
        await desk.store.database.write("UPDATE threads SET title = ?", request[:79] + "…")
    assert await leaked(desk) == []


@pytest.mark.parametrize("holder", ["an older version", "an earlier thread"])
async def test_the_start_of_a_secret_that_an_append_completed_stays_wherever_it_is(desk, holder):
    await desk.call("write_note", path="keys.md", text=f"Use {START}")
    if holder == "an older version":
        await desk.call("write_note", path="keys.md", text=f"Now use {START}")
    else:
        await desk.call("thread_hint", "sequel", continue_from="shop")
    await desk.call(
        "write_note", "shop" if holder == "an older version" else "sequel", path="keys.md", text=REST, append=True
    )
    assert await leaked(desk) == []


async def test_the_start_of_a_secret_is_still_held_back_after_an_export_and_restore(desk, everyone, tmp_path):
    for text in (f"Use {START}", f"Now use {START}"):
        await desk.call("write_note", path="keys.md", text=text)
    await desk.call("write_note", path="keys.md", text=REST, append=True)
    laptop = everyone[2]
    await bring(await export(tmp_path / "all.jsonl", folder=desk.folder), laptop.folder)
    assert await leaked(laptop) == []
    assert "Now use" in sent_by(laptop)


async def test_a_piece_that_the_log_names_twice_is_cleared_both_times(desk, everyone):
    server, _, laptop = everyone
    await desk.call("write_note", path="keys.md", text="Keys.")
    await sync_all(desk, laptop)
    await laptop.call("write_note", path="keys.md", text=" Put before the others.", append=True)
    for part in (f" Use {START}", REST):
        await desk.call("write_note", path="keys.md", text=part, append=True)
    await sync_all(laptop, desk)
    await desk.join(server, "bob")  # so that all of its log leaves
    assert await leaked(desk) == []


async def test_a_projects_note_takes_no_append_that_completes_a_secret(desk):
    for text in (f"Once {KEY} was the key.", "Now it is ghp_"):
        await write_project_note(desk.project, "keys.md", text, append=True)
    with pytest.raises(RethreadError, match="would complete a secret"):
        await write_project_note(desk.project, "keys.md", KEY[4:], append=True)
    assert await leaked(desk) == []


async def test_a_threads_name_and_branch_leave_without_their_secrets(desk, everyone):
    await desk.say("Hello", thread=f"job-{KEY}")
    await desk.store.database.write("UPDATE threads SET branch = ?", KEY)
    assert await leaked(desk) == []
    await sync_all(laptop := everyone[2])
    await laptop.say("Hello again", thread=(await laptop.store.threads.names("local"))[0])
    await sync_all(laptop, desk)
    assert await desk.contents() == await laptop.contents()


async def test_a_server_that_keeps_secrets_passes_on_the_hints_that_machines_sent(everyone):
    server, desk, laptop = everyone
    (server.folder / "config.toml").write_text("[privacy]\nredact = false\n", encoding="utf-8")
    await server.stop()
    await server.start()
    await desk.say("Hello")
    await desk.thread("shop").compact()
    await sync_all(desk, laptop)
    assert await desk.contents() == await laptop.contents()
