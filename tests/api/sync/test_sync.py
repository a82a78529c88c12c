import shutil

import pytest
from msgspec.structs import replace

from rethread.api.sync.connection import check_url
from rethread.api.sync.joining import leave
from rethread.api.sync.messages import DamagedError, Request, decode, encode
from rethread.api.sync.status import sync_status
from rethread.storage.archive.lines import NoteLine
from rethread.storage.errors import RethreadError
from tests.api.data.test_exporting import bring, export
from tests.api.data.test_order import clone
from tests.transcripts import ClaudeSession

from .machines import sent_by, sync_all
from .trial import Trial

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


async def test_all_that_a_thread_holds_arrives_and_none_of_it_comes_back(everyone, home):
    server, desk, laptop = everyone
    session = ClaudeSession(home)
    session.user("Port the parser")
    start = session.assistant("Done")["uuid"]
    session.user("Try a table")
    session.compact()
    fork = session.fork(session.records[:2])
    fork.user("Port the lexer instead")
    await bring(None, desk.folder)
    await desk.call("write_note", session.name, path="plan.md", text="Two columns are left")
    await desk.call("record_decision", session.name, kind="add_goal", target="parser")
    await desk.call("thread_hint", "sequel", continue_from=session.name)
    await desk.sync()
    fork.leaf = start
    fork.user("Write it by hand")
    await bring(None, desk.folder)
    shutil.rmtree(home / ".claude")  # or the laptop would read them too
    await sync_all(desk, laptop)
    assert await desk.contents() == await laptop.contents() == await server.contents("ada")
    for thread in (session.name, fork.name, "sequel"):
        for tool in ("thread_hint", "list_history", "read_history", "context_status"):
            assert (reply := await laptop.call(tool, thread)) == await desk.call(tool, thread)
            assert "transcript" not in reply
    assert "Port the parser" not in sent_by(laptop)
    desk.requests.clear()
    report = await desk.sync()
    assert (len(desk.requests), report.sent, report.received) == (1, 0, 0)


async def test_a_history_of_many_batches_resumes_where_it_broke(everyone):
    _, desk, laptop = everyone
    for start in range(0, 7000, 1000):
        await desk.say(*map(str, range(start, start + 1000)))
    exchange = desk.exchange

    async def breaks(request):
        reply = await exchange(request)
        if len(desk.requests) == 3:
            raise RethreadError("cut")
        return reply

    desk.exchange = breaks
    with pytest.raises(RethreadError, match="cut"):
        await desk.sync()
    assert 0 < (status := await sync_status(desk.service)).unsent < 7000
    assert "cut" in status.progress
    await sync_all(desk, laptop)
    assert sent_by(desk).count('"text":"0"') == 1
    assert await laptop.contents() == await desk.contents()
    assert not (await sync_status(desk.service)).is_behind


async def test_secrets_do_not_leave_a_store_that_keeps_them(everyone):
    _, desk, laptop = everyone
    (desk.folder / "config.toml").write_text("[privacy]\nredact = false\n", encoding="utf-8")
    await desk.stop()
    await desk.start()
    await desk.say(f"My key is {KEY}")
    call = {"id": "c", "type": "function", "function": {"name": "curl", "arguments": f'{{"with": "{KEY}"}}'}}
    await desk.call("append_history", messages=[{"role": "assistant", "content": None, "tool_calls": [call]}])
    await desk.call("write_note", path="a.md", text=KEY)
    await desk.call("record_decision", kind="add_goal", target="rotate", text=KEY)
    await sync_all(desk, laptop)
    assert KEY in str(await desk.contents())
    assert "My key is" in sent_by(desk)
    assert KEY[:20] not in sent_by(desk) + str(await laptop.store.database.rows("SELECT * FROM items"))


async def test_only_chosen_projects_leave_and_one_chosen_later_leaves_whole(everyone, home):
    server, desk, laptop = everyone
    for name in ("shop", "blog", "diary"):
        ClaudeSession(home, cwd=str(clone(home / name, f"git@example.com:me/{name}"))).user(f"Work on the {name}")
    await bring(None, desk.folder)
    await desk.join(server, projects=["example.com/me/shop"])
    await sync_all(desk, laptop)
    assert [name for name in ("shop", "blog", "diary") if name in sent_by(desk)] == ["shop"]
    status = await sync_status(desk.service)
    assert (status.unsent, sorted(status.projects_kept_here)) == (0, ["example.com/me/blog", "example.com/me/diary"])
    (desk.folder / "config.toml").write_text(f"[privacy]\nexclude = ['{home / 'diary'}']\n", encoding="utf-8")
    await desk.join(server)
    await desk.sync()
    await desk.forget(folder=home / "diary")
    await sync_all(desk, laptop)
    assert sorted(one.title for one in await laptop.store.threads.all()) == ["Work on the blog", "Work on the shop"]
    assert "diary" not in sent_by(desk)
    assert await server.store.links.forget_keys("ada") == set()


@pytest.mark.parametrize("forgets_meanwhile", [False, True])
async def test_a_folder_that_is_no_longer_excluded_arrives_whole(everyone, home, forgets_meanwhile):
    _, desk, laptop = everyone
    ClaudeSession(home, cwd=str(home / "diary")).user("Dear diary")
    await bring(None, desk.folder)
    (settings := laptop.folder / "config.toml").write_text(f"[privacy]\nexclude = ['{home / 'diary'}']\n", "utf-8")
    await sync_all(desk, laptop)
    assert await laptop.contents() == {}
    slip = await laptop.say("Hello", "A slip")
    await sync_all(laptop, desk)
    settings.unlink()

    async def exchange(request):
        reply = await laptop.deliver(encode(request))
        if forgets_meanwhile and await laptop.store.items.get(slip):
            await laptop.forget(items=(slip,))
        return reply

    laptop.exchange = exchange
    await sync_all(laptop, desk)
    assert await laptop.contents() == await desk.contents()


@pytest.mark.parametrize("which", ["server", "machine"])
@pytest.mark.parametrize("has_backup", [True, False])
@pytest.mark.sqlite
async def test_a_store_that_is_replaced_gets_back_what_it_lost(everyone, tmp_path, which, has_backup):
    server, desk, laptop = everyone
    victim = server if which == "server" else desk
    await desk.say("Before the backup")
    await sync_all(desk, laptop)
    backup = await export(tmp_path / "backup.db", "backup", folder=victim.folder)
    gone = await desk.say("Soon forgotten")
    await desk.say("After the backup")
    await desk.forget(items=(gone, 1))
    await sync_all(desk, laptop)
    expected = await laptop.contents()
    await victim.stop()
    for file in victim.folder.glob("rethread.db*"):
        file.unlink()
    if has_backup:
        shutil.copy(backup, victim.folder / "rethread.db")
    await victim.start()
    await sync_all(desk, laptop)
    assert expected == await desk.contents() == await laptop.contents() == await server.contents("ada")


async def test_a_copied_data_folder_becomes_a_machine_of_its_own(everyone):
    server, desk, laptop = everyone
    await desk.say("Hello")
    await desk.sync()
    for machine in (desk, laptop):
        await machine.stop()
    shutil.rmtree(laptop.folder)
    shutil.copytree(desk.folder, laptop.folder)
    for machine in (desk, laptop):
        await (await machine.start()).say(f"From {machine.folder.name}")
    await sync_all(desk, laptop)
    assert await desk.contents() == await laptop.contents() == await server.contents("ada")
    assert str(await desk.contents()).count("From") == 2


async def test_a_batch_with_one_bad_line_changes_neither_side(everyone):
    server, desk, laptop = everyone
    await desk.say("Hello")
    await desk.call("write_note", path="a.md", text="text")

    def spoilt(message):
        lines = [replace(line, path="../a") if isinstance(line, NoteLine) else line for line in message.lines]
        return replace(message, lines=lines)

    exchange, desk.exchange = desk.exchange, lambda request: exchange(spoilt(request))
    with pytest.raises(DamagedError):
        await desk.sync()
    assert await server.store.threads.all() == []
    desk.exchange = exchange
    await desk.sync()

    async def spoil_reply(request):
        return spoilt(await laptop.deliver(encode(request)))

    laptop.exchange = spoil_reply
    with pytest.raises(RethreadError, match="answer is damaged"):
        await laptop.sync()
    assert await laptop.store.threads.all() == []
    body = desk.requests[-1]
    for damaged in (body[:-1], body[:40] + bytes([body[40] ^ 1]) + body[41:], b"", b"<html>"):
        with pytest.raises(DamagedError):
            decode(damaged, Request)


async def test_owners_see_nothing_of_each_other_and_a_machine_that_left_can_join_another(everyone):
    server, desk, laptop = everyone
    await desk.say("Ada's words")
    await desk.sync()
    await laptop.say("Old")
    await laptop.forget(before="now")
    await leave(laptop.service)
    await laptop.say("Bob's words")
    await laptop.join(server, "bob")
    await sync_all(desk, laptop)
    assert "Ada" not in str(await laptop.contents())
    assert "Bob" not in str(await desk.contents())
    assert await server.contents("bob") == await laptop.contents() != {}


@pytest.mark.parametrize("seed", range(3))
async def test_three_machines_converge_through_every_fault(tmp_path, seed):
    trial = Trial(seed)
    assert await trial.run(tmp_path, steps=200, kills=8) == {}
    assert len(trial.faults) == 3


@pytest.mark.parametrize("seed", range(3))
async def test_three_machines_converge_on_one_thread_that_each_rewinds_compacts_and_forks(tmp_path, seed):
    assert await Trial(seed).run_in_spells(tmp_path, 12) == {}


@pytest.mark.parametrize(
    "url", ["http://rethread.example", "http://127.0.0.1.example", "https://ada:secret@example.com", "example.com", ""]
)
def test_an_address_that_would_expose_the_token_is_refused(url):
    with pytest.raises(RethreadError, match="https://") as refusal:
        check_url(url)
    assert "secret" not in str(refusal.value)
