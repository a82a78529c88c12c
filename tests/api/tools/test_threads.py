import os
import re
import subprocess
import sys

import pytest

from rethread.api.projects.folders import project_of
from tests.agents import connect, hit_ids, parse_call, rethread
from tests.transcripts import ClaudeSession


def name_in(reply):
    return re.search(r'thread="([^"]+)"', reply)[1]


async def test_with_no_thread_a_write_opens_one_and_a_read_offers_the_recent_ones():
    async with connect() as agent:
        name = name_in(await agent.write_note(path="n", text="# Garden plan"))
        assert name != name_in(await agent.write_note(path="n", text="other"))
        for tool in ("read_note", "list_history", "thread_hint", "context_status", "compact"):
            assert re.search(rf'thread="{name}" .*: Garden plan', await agent.call(tool))


async def test_with_no_thread_a_search_covers_fed_threads_alone_and_labels_each_hit(home):
    ClaudeSession(home).user("the heron in a transcript")
    rethread("import")
    async with connect() as agent:
        [fed] = await agent.given(thread="mine").say("the heron in a chat")
        reply = await agent.search_history(query="heron")
        assert hit_ids(reply) == [fed]
        assert 'thread "mine"' in reply
        assert len(hit_ids(await agent.search_history(query="heron", scope="all"))) == 2


async def test_the_argument_beats_the_client_which_beats_the_environment(home, monkeypatch):
    monkeypatch.setenv("RETHREAD_THREAD", "configured")
    async with connect() as agent:
        codex = agent.given({"threadId": "from-codex"})
        assert '"configured"' in await agent.thread_hint()
        assert '"from-codex"' in await codex.thread_hint()
        await codex.write_note(path="n", text="x", thread="named")
        assert '"named"' in await codex.thread_hint(thread="named")


async def test_a_chat_saves_and_a_new_chat_continues_it_leaving_it_unchanged():
    async with connect("claude-ai") as agent:
        name = name_in(await agent.append_history(messages=[{"role": "user", "content": "Plan a trip to Tromsø."}]))
        old = agent.given(thread=name)
        saved = await old.compact(note="Flights are booked: ref QX71.")
        assert "This chat is unchanged" in saved
        assert name in await agent.list_history(scope="all")

        tool, arguments = parse_call(re.search(r"thread_hint\(.*\)", saved)[0])
        hint = await agent.call(tool, **arguments)
        assert "Tromsø" in hint
        assert "QX71" in hint
        new = agent.given(thread=name_in(hint))
        assert name_in(hint) != name
        await new.write_note(path="checkpoint.md", text=" Hotel next.", append=True)
        assert "QX71. Hotel next." in await new.read_note(path="checkpoint.md")
        assert hit_ids(await new.search_history(query="Tromsø")) == [1]
        assert "Hotel" not in await old.read_note(path="checkpoint.md")
        assert "window 1" in await old.thread_hint()


async def test_in_a_chat_only_the_server_names_threads_and_every_reply_repeats_the_name():
    async with connect("claude-ai") as agent:
        assert "server names threads" in await agent.refused("write_note", path="n", text="x", thread="main")
        name = name_in(await agent.write_note(path="n", text="x"))
        chat = agent.given(thread=name)
        replies = [
            await chat.read_note(),
            await chat.search_history(query="zz"),
            await chat.refused("read_history", id=5),
        ]
        assert [name_in(reply.splitlines()[-1]) for reply in replies] == [name] * 3
        assert "has not seen this conversation" in await chat.context_status()


async def test_a_continuation_does_not_see_what_its_parent_wrote_later_as_its_own_past():
    async with connect() as agent:
        old, new = agent.given(thread="old"), agent.given(thread="new")
        await old.say("Paint the fence green, and then oil all the gate's hinges.")
        await old.write_note(path="n", text="before")
        await new.thread_hint(continue_from="old")
        await old.say("Something unrelated.")
        await old.write_note(path="n", text="after")
        ids = await new.say("Please continue my last task in this project, where we left it.")
        hint = await new.thread_hint()
        assert "Paint the fence" in hint
        assert '"before"' in hint
        assert "unrelated" not in hint
        assert hit_ids("\n".join(await new.pages("list_history", role="user", limit=1))) == [1, *ids]


async def test_threads_cannot_continue_each_other_in_a_circle_or_an_unknown_one():
    async with connect() as agent:
        await agent.write_note(path="n", text="x", thread="a")
        await agent.thread_hint(continue_from="a", thread="b")
        assert "descends" in await agent.refused("thread_hint", continue_from="b", thread="a")
        assert "list_history" in await agent.refused("thread_hint", continue_from="zzz", thread="c")


async def test_recent_threads_page_newest_first():
    async with connect() as agent:
        for number in range(25):
            await agent.write_note(path="n", text="x", thread=f"t{number}")
        listed = re.findall(r'^thread="t(\d+)"', "\n".join(await agent.pages("list_history", scope="all")), re.M)
    assert list(map(int, listed)) == list(range(24, -1, -1))


def test_a_repository_its_subfolders_and_its_worktrees_are_one_project(tmp_path):
    main, tree = tmp_path.resolve() / "main", tmp_path.resolve() / "tree"
    (main / "src").mkdir(parents=True)
    git = ["git", "-C", main, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["commit", "--allow-empty", "-m", "Start"], ["worktree", "add", tree]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    assert {project_of(str(folder)) for folder in (main, main / "src", tree)} == {str(main)}
    assert project_of(str(tmp_path)) == str(tmp_path.resolve())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names, or such a deletion")
@pytest.mark.parametrize("deleted", [False, True])
async def test_a_project_folder_that_is_deleted_or_not_named_in_utf8_still_works(tmp_path, monkeypatch, deleted):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    monkeypatch.chdir(folder)
    if deleted:
        folder.rmdir()
    async with connect(thread="t") as agent:
        await agent.write_note(path="n", text="x")
        assert 'thread="t"' in await agent.list_history(scope="project")
