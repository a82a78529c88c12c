import re
import time

import pytest

from rethread.api.data.preview import preview
from rethread.api.data.preview_wording import describe
from rethread.api.data.quotes import Quotes
from rethread.api.data.targets import choose
from rethread.api.sync.joining import leave
from tests.api.data.test_exporting import bring, export
from tests.api.data.test_order import clock_moved, clone
from tests.postgres import sqlite_file
from tests.transcripts import ClaudeSession

from .machines import Machine, sent_by, sync_all

WORD = "zanzibar"


async def holds_word(machine):
    await machine.service.index.update()
    files = [file for file in machine.folder.rglob("*") if file.is_file()]
    return [file.name for file in (*files, sqlite_file(machine.folder)) if WORD.encode() in file.read_bytes()]


@pytest.mark.parametrize("what", ["item", "note", "thread", "project", "period", "all"])
async def test_forgetting_reaches_a_machine_that_was_offline_and_nothing_brings_it_back(everyone, home, tmp_path, what):
    _, desk, laptop = everyone
    session = ClaudeSession(home, cwd=str(tmp_path))
    session.user("Hello")
    if what != "note":
        session.user(f"The gate code is {WORD}")
    await bring(None, desk.folder)
    if what not in ("item", "period"):
        await desk.call("write_note", session.name, path=f"{WORD}.md", text=f"It is {WORD}")
    await sync_all(desk, laptop)
    assert all([await holds_word(machine) for machine in everyone])
    backup = await export(tmp_path / "old.jsonl", folder=desk.folder)
    if what != "item":  # more of it, which only the laptop has
        await laptop.call("write_note", session.name, path=f"{WORD}.md", text=f"Still {WORD}")
    cutoff = "now" if what == "all" else time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(time.time() + 2))
    chosen = {
        "item": {"items": (2,)},
        "note": {"thread": session.name, "note": f"{WORD}.md"},
        "thread": {"thread": session.name},
        "project": {"folder": tmp_path},
    }.get(what, {"before": cutoff})
    with clock_moved(3):
        found = await preview(desk.service, await choose(desk.service, **chosen), Quotes())
        await desk.forget(**chosen)
    assert "the other machines" in describe(found, with_text=False)
    desk.requests.clear()
    await sync_all(desk, laptop)
    assert WORD not in sent_by(desk)
    assert "Hello" not in sent_by(desk)
    for machine in (desk, laptop):
        await bring(None, machine.folder)
        await bring(backup, machine.folder)
    await sync_all(desk, laptop)
    assert [await holds_word(machine) for machine in everyone] == [[], [], []]
    await desk.say("A fresh start")
    await sync_all(desk, laptop)
    assert await laptop.contents() == await desk.contents() != {}


async def test_a_transcript_that_only_another_machine_has_read_to_its_end_is_forgotten_whole(everyone, home):
    _, desk, laptop = everyone
    (session := ClaudeSession(home)).user("Hello")
    await bring(None, laptop.folder)
    await sync_all(laptop, desk)
    session.path.rename(away := home / "away")
    await desk.forget(thread=session.name)
    away.rename(session.path)
    session.user(f"Said before the laptop heard of it: {WORD}", timestamp=time.time() + 1)
    await sync_all(desk, laptop)
    await bring(None, laptop.folder)
    assert await laptop.contents() == {}


async def test_what_is_written_after_a_forgetting_and_before_the_next_sync_is_kept(everyone):
    server, desk, laptop = everyone
    await desk.call("write_note", path="plan.md", text=WORD)
    await sync_all(desk, laptop)
    await desk.forget(thread="shop", note="plan.md")
    await desk.call("write_note", path="plan.md", text="A new plan")
    await sync_all(desk, laptop)
    assert "A new plan" in await laptop.call("read_note", path="plan.md")
    assert await server.contents("ada") == await laptop.contents()


async def test_a_machine_that_joins_later_and_a_project_that_stays_home_keep_their_own_history(
    everyone, home, tmp_path
):
    server, desk, laptop = everyone
    await laptop.join(server, projects=[])
    await laptop.say("Never shared")
    newcomer = await Machine(tmp_path / "new").start()
    try:
        await newcomer.say("From before it joined")
        await desk.say(WORD)
        await desk.forget(before="now")
        await newcomer.join(server)
        await sync_all(desk, laptop, newcomer)
        assert "From before it joined" in str(await desk.contents())
    finally:
        await newcomer.stop()
    assert "Never shared" in str(await laptop.contents())


async def test_one_owners_forgetting_touches_no_other_whatever_keys_it_names(everyone, home):
    server, ada, bob = everyone
    await bob.join(server, "bob")
    ClaudeSession(home).user(f"The same words, with the same keys: {WORD}")
    for machine in (ada, bob):
        await bring(None, machine.folder)
    await bob.sync()
    await bob.forget(before="now")
    await ada.sync()
    await bob.sync()
    await ada.sync()
    await bring(None, server.folder)
    assert await server.contents("bob") == {}
    assert await server.contents("ada") == await ada.contents() == await server.contents("local") != {}


async def test_forgetting_on_the_server_reaches_the_owners_machines(everyone):
    server, desk, laptop = everyone
    await desk.say(WORD)
    await sync_all(desk, laptop)
    await server.forget(owner="ada")
    await sync_all(desk, laptop)
    assert [await holds_word(machine) for machine in everyone] == [[], [], []]


async def test_the_first_piece_of_a_secret_is_cleared_everywhere_once_an_append_completes_it(everyone):
    server, desk, laptop = everyone
    await desk.call("write_note", path="keys.md", text=f"The token is ghp_{WORD}7x")
    await sync_all(desk, laptop)
    assert await holds_word(laptop)
    await desk.call("write_note", path="keys.md", text="m2pl5tn8rb4hd6fc1gs0yu7ae3 for now", append=True)
    await sync_all(desk, laptop)
    assert [await holds_word(machine) for machine in everyone] == [[], [], []]
    assert await desk.contents() == await laptop.contents() == await server.contents("ada")


@pytest.mark.parametrize("syncs_between", [False, True])
async def test_a_store_that_keeps_secrets_leaves_no_piece_of_a_split_one_elsewhere(everyone, syncs_between):
    server, desk, laptop = everyone
    (desk.folder / "config.toml").write_text("[privacy]\nredact = false\n", encoding="utf-8")
    await desk.stop()
    await desk.start()
    whole, rest = "ghp_" + "k3v9" * 3 + "m2pl5tn8rb4hd6fc1gs0yu7a", "m2pl5tn8rb4hd6fc1gs0yu7ae3"
    parts = [f"Once {whole} and now ghp_{WORD}7x", f"{rest} for now", *[", and more"] * 4]
    for part in parts:
        await desk.call("write_note", path="keys.md", text=part, append=True)
        if syncs_between:
            await sync_all(desk, laptop)
    await sync_all(desk, laptop)
    assert rest not in sent_by(desk)
    assert syncs_between or WORD not in sent_by(desk)
    assert [await holds_word(machine) for machine in (server, laptop)] == [[], []]
    assert (await desk.call("read_note", path="keys.md")).endswith("".join(parts))
    shown = re.sub(r"\[redacted: .*?\]", "X", await laptop.call("read_note", path="keys.md"))
    assert shown.endswith("Once X and now X for now" + ", and more" * 4)


async def test_forgetting_a_project_spares_another_repository_at_the_same_path(everyone, home):
    server, desk, laptop = everyone
    for machine, name in ((desk, "shop"), (laptop, "blog")):
        workspace = clone(home / "workspace", f"git@example.com:ada/{name}")
        (session := ClaudeSession(home, cwd=str(workspace))).user(f"Work on the {name}")
        await bring(session.path, machine.folder)
        await machine.sync()
    session.user("Not read yet")
    session.path.rename(away := home / "away")  # the desk has no such transcript
    await desk.forget(folder=workspace)
    away.rename(session.path)
    await sync_all(desk, laptop)
    await bring(session.path, laptop.folder)
    await laptop.sync()
    [thread] = (await server.contents("ada")).values()
    assert [text for text, *_ in thread["items"]] == ["Not read yet", "Work on the blog"]


async def test_what_the_server_was_never_told_to_forget_stays_out_of_a_machine_that_joins_again(everyone):
    server, desk, _ = everyone
    await desk.say(WORD)
    await desk.sync()
    await desk.forget(thread="shop")
    await leave(desk.service)
    await desk.join(server)
    await desk.sync()
    assert await desk.contents() == {}


async def test_a_forgotten_goal_has_one_name_everywhere_and_a_goal_that_only_gave_the_title_keeps_its_own(everyone):
    _, desk, laptop = everyone
    await laptop.call("record_decision", "other", kind="add_goal", target="take an id")
    await desk.call("record_decision", kind="add_goal", target="paint the fence")
    request = await desk.say(WORD)
    await desk.call("record_decision", kind="add_goal", target=f"fly to {WORD}")
    await sync_all(desk, laptop)
    await desk.forget(items=(request,))
    await sync_all(desk, laptop)
    assert await desk.in_force() == await laptop.in_force()
    assert "paint the fence" in str(await desk.in_force())
    assert WORD not in str(await desk.in_force())
