import shutil

import pytest

from rethread.api import Rethread
from rethread.api.calls.access import Access
from rethread.api.calls.opening import open_call
from rethread.api.history.decisions import decide_in_person
from rethread.api.history.notes import delete_note, rename_note
from rethread.api.history.threads import rename_thread
from rethread.api.projects.notes import open_project_note, write_project_note
from rethread.api.projects.project import Project
from rethread.api.projects.rules import add_rule, lift_rule, rules_of
from rethread.api.sync.status import sync_status
from tests.api.data.test_order import clone

from .machines import sync_all


async def test_an_id_in_a_note_a_summary_or_a_decision_is_told_with_the_id_that_it_has_here(everyone):
    _, desk, laptop = everyone
    await laptop.say("a", "b", "c", "d", thread="other")
    await laptop.sync()
    port = await desk.say("Use port 8431")
    await desk.call("write_note", path="checkpoint.md", text=f"The port is in #{port}, and the bug is #3.")
    await desk.call("record_decision", kind="add_goal", target="listen", text=f"as #{port} says")
    await desk.call("compact", strategy="summary", summary=f"See #{port}.")
    await sync_all(desk, laptop)
    assert "8431" in await laptop.call("read_history", id=5)
    [(summary,)] = await laptop.store.database.rows("SELECT id FROM items WHERE kind = 'summary'")
    replies = [("read_note", {"path": "checkpoint.md"}), ("thread_hint", {}), ("read_history", {"id": summary})]
    for tool, arguments in replies:
        assert f"its #{port} is #5 here]" in await laptop.call(tool, **arguments)
    assert "as #1 says [written in another store: its #1 is #5 here]" in await laptop.call(
        "list_history", role="decision"
    )


@pytest.mark.parametrize("append", [True, False])
async def test_a_note_edited_on_two_machines_keeps_both_texts_and_both_are_told(everyone, append):
    _, desk, laptop = everyone
    await desk.call("write_note", path="checkpoint.md", text="start\n")
    await sync_all(desk, laptop)
    await desk.call("write_note", path="checkpoint.md", text="cedar\n", append=append)
    await laptop.call("write_note", path="checkpoint.md", text="walnut\n", append=append)
    await sync_all(laptop, desk)
    for machine in (desk, laptop):
        note = await machine.call("read_note", path="checkpoint.md")
        assert note.endswith("\nstart\ncedar\nwalnut\n" if append else "\nwalnut\n")
        assert "two machines" in note
        assert "two machines" in await machine.call("thread_hint")
        assert "cedar" in await machine.call("read_note", path="checkpoint.md", version=2)
        assert ("cedar" in await machine.call("search_history", query="cedar walnut")) == append
        assert "checkpoint.md" in (await sync_status(machine.service)).notes_to_check
    await desk.call("write_note", path="checkpoint.md", text="cedar and walnut")
    await sync_all(desk, laptop)
    assert "two machines" not in await laptop.call("read_note", path="checkpoint.md")


async def test_deleting_and_renaming_travel_and_the_later_title_holds(everyone):
    _, desk, laptop = everyone
    for path in ("old.md", "draft.md"):
        await desk.call("write_note", path=path, text=f"Once {path}")
    await sync_all(desk, laptop)
    here, there = [await open_call(Access(machine.service), "shop") for machine in (desk, laptop)]
    await delete_note(here, "old.md")
    await rename_note(there, "draft.md", "plan.md")
    await rename_thread(here, "The earlier title")
    await rename_thread(there, "The later title")
    await sync_all(laptop, desk)
    assert await desk.contents() == await laptop.contents()
    for machine in (desk, laptop):
        [thread] = (await machine.contents()).values()
        assert thread["current"] == [("plan.md", 1)]
        assert "Once draft.md" in await machine.call("read_note", path="plan.md")
        assert (await machine.store.threads.named("local", "shop")).title == "The later title"


async def test_a_projects_rules_and_notes_are_those_of_its_clone_on_another_machine(everyone, home):
    _, desk, laptop = everyone
    here, there = projects = [
        Project(Access(machine.service), str(clone(home / machine.folder.name, "git@example.com:ada/shop")))
        for machine in (desk, laptop)
    ]
    lifted = await add_rule(here, "Use tabs")
    await add_rule(here, "Never push to main")
    await write_project_note(here, "setup.md", "Run make")
    await write_project_note(there, "setup.md", "Run just")
    await sync_all(desk, laptop)
    await lift_rule(there, lifted.id)
    await sync_all(desk, laptop)
    for project in projects:
        assert [rule.text for rule in await rules_of(project, "binding")] == ["Never push to main"]
        assert (await open_project_note(project, "setup.md"))[1] == "Run make\nRun just"
        assert "two machines" in (await open_project_note(project, "setup.md"))[0].notice
        assert await project.access.store.threads.recent("local", limit=9) == []


async def test_a_loops_window_comes_back_on_another_machine_as_it_was_given(everyone):
    _, desk, laptop = everyone
    await laptop.say("These", "take", "ids", thread="other")
    thought = {"type": "thinking", "thinking": "The lock is held by job 8817.", "signature": "c2lnbmVk"}
    reply = {"role": "assistant", "content": [thought, {"type": "text", "text": "It waits for a lock."}]}
    here, there = (Rethread(machine.service).thread("loop") for machine in (desk, laptop))
    await here.append([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Why is it late?"}])
    opening = (await here.compact(summary="It is late.")).messages
    await here.append([reply])
    await sync_all(desk, laptop)
    assert await there.messages() == [*opening, reply]


async def test_a_projects_note_is_forgotten_in_every_clone_though_their_folders_are_on_other_machines(everyone, home):
    server, desk, laptop = everyone
    folders = [clone(home / name, "git@example.com:ada/shop") for name in ("desk", "laptop")]
    for machine, folder in zip((desk, laptop), folders, strict=True):
        await write_project_note(Project(Access(machine.service), str(folder)), "gate.md", f"Code of {folder.name}")
    await sync_all(desk, laptop)
    await desk.forget(folder=folders[0], note="gate.md")
    for folder in folders:
        shutil.rmtree(folder)
    await sync_all(desk, laptop)
    assert "Code of" not in str([await server.contents("ada"), await desk.contents(), await laptop.contents()])


async def test_another_repository_at_the_same_path_gets_none_of_its_rules(everyone, home):
    _, desk, laptop = everyone
    workspace = clone(home / "workspace", "git@example.com:ada/shop")
    await add_rule(Project(Access(desk.service), str(workspace)), "Use tabs")
    await desk.sync()
    clone(workspace, "git@example.com:ada/blog")
    await laptop.sync()
    for folder, count in ((workspace, 0), (clone(home / "shop", "git@example.com:ada/shop"), 1)):
        assert len(await rules_of(Project(Access(laptop.service), str(folder)), "binding")) == count


@pytest.mark.parametrize("cites_turns", [False, True])
async def test_of_two_decisions_made_apart_the_later_holds_everywhere(everyone, cites_turns):
    _, desk, laptop = everyone

    async def decide(machine, kind, words):
        if cites_turns:
            await machine.call("record_decision", kind=kind, target="redis cache", source=await machine.say(words))
        else:
            await decide_in_person(await open_call(Access(machine.service), "shop"), kind, "redis cache")

    await desk.say("Hello")
    await decide(desk, "add_goal", "Add a redis cache")
    await decide(desk, "defer_goal", "Leave the redis cache for later")
    await sync_all(desk, laptop)
    await decide(desk, "cancel_goal", "Cancel the redis cache")
    await decide(laptop, "restore_goal", "Bring back the redis cache")
    assert await desk.in_force() != await laptop.in_force()
    await sync_all(desk, laptop)
    for machine in (desk, laptop):
        assert [*(await machine.in_force())[0].values()] == [[("redis cache", "active", "")]]
