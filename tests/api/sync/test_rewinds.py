"""One thread, rewound and compacted on machines that are apart."""

import asyncio
import random
import re
import time
from contextlib import suppress

import pytest

from rethread.api import RethreadError
from rethread.api.data.forgetting import forget
from rethread.api.data.targets import Target
from rethread.storage.records import Abandoned
from tests.api.data.test_exporting import bring, export

from .machines import PROJECT, sync_all

pytestmark = pytest.mark.usefixtures("in_step")


@pytest.fixture
async def in_step(everyone):
    _, desk, laptop = everyone
    await desk.say("Hello")
    await sync_all(desk, laptop)


async def decide(machine, kind, words, target="redis cache", thread="shop"):
    source = await machine.say(words, thread=thread)
    await machine.call("record_decision", thread, kind=kind, target=target, source=source)


async def ledgers(everyone, thread="shop"):
    """Of the server and each machine, once they are in step."""
    await sync_all(*everyone[1:])
    key = (await everyone[1].store.threads.named("local", thread)).key
    found = [await one.in_force(owner) for one, owner in zip(everyone, ("ada", "local", "local"), strict=True)]
    return [[entry[:2] for entry in by_thread[key]] for by_thread, *_ in found]


async def rewound(everyone):
    server, desk, laptop = everyone
    await sync_all(desk, laptop)
    assert await desk.contents() == await laptop.contents() == await server.contents("ada")
    [thread] = (await desk.contents()).values()
    return [text for text, is_rewound, *_ in thread["items"] if is_rewound]


async def test_the_later_of_two_decisions_holds_everywhere_in_a_thread_with_a_rewind(everyone):
    _, desk, laptop = everyone
    await desk.say("A slip")
    await desk.thread("shop").rewind()
    await decide(desk, "add_goal", "Add a redis cache")
    await decide(desk, "defer_goal", "Leave the redis cache for later")
    await sync_all(desk, laptop)
    await decide(desk, "cancel_goal", "Cancel the redis cache")
    await decide(laptop, "restore_goal", "Bring back the redis cache")
    assert await ledgers(everyone) == [[("redis cache", "active")]] * 3


async def test_what_each_machine_rewinds_is_rewound_everywhere(everyone):
    _, desk, laptop = everyone
    await desk.say("cedar")
    await desk.sync()
    await desk.thread("shop").rewind()
    await laptop.say("walnut")
    await laptop.thread("shop").rewind(2)
    assert await rewound(everyone) == ["Hello", "cedar", "walnut"]


async def test_the_branch_that_a_chat_was_last_exported_on_is_the_live_one_everywhere(everyone):
    _, desk, laptop = everyone
    await desk.say("cedar", "walnut")
    for machine, left in ((desk, "cedar"), (laptop, "walnut"), (desk, "cedar")):
        await sync_all(desk, laptop)
        async with machine.store.transaction():
            thread = await machine.store.threads.named("local", "shop")
            items = (await machine.store.items.get_many(range(9))).values()
            await machine.store.ingest.append(thread, [Abandoned([one.key for one in items if one.text == left])])
        assert await rewound(everyone) == [left]


async def test_a_fork_has_the_same_ledger_everywhere_though_its_parent_was_written_apart(everyone):
    _, desk, laptop = everyone
    await decide(laptop, "cancel_goal", "Cancel the redis cache")
    await desk.say("Meanwhile")
    await desk.fork("shop", "twig")
    assert await ledgers(everyone, "twig") == [[("redis cache", "cancelled")]] * 3


@pytest.mark.parametrize("cites", [True, False])
@pytest.mark.parametrize("rewinder", [None, 1, 2])
async def test_a_forgotten_turns_goal_stays_unless_some_machine_had_rewound_it(everyone, cites, rewinder):
    _, desk, laptop = everyone
    await desk.say("A slip")
    await desk.thread("shop").rewind()
    turn = await desk.say("Add a redis cache")
    await desk.call("record_decision", kind="add_goal", target="caching layer", **({"source": turn} if cites else {}))
    await sync_all(desk, laptop)
    if rewinder:
        await everyone[rewinder].thread("shop").rewind()
    await desk.forget(items=(turn,))
    assert await ledgers(everyone) == [[] if rewinder else [("caching layer", "active")]] * 3


async def test_a_rewind_that_the_server_has_holds_when_a_machine_that_is_behind_forgets(everyone):
    _, desk, laptop = everyone
    turn = await desk.say("Add a redis cache")
    await desk.call("record_decision", kind="add_goal", target="caching layer", source=turn)
    await sync_all(desk, laptop)
    await desk.thread("shop").rewind()
    await desk.sync()
    await laptop.forget(items=(turn,))
    assert await ledgers(everyone) == [[]] * 3


async def test_a_rule_holds_when_the_thread_that_lifted_it_is_rewound_and_forgotten_before_a_sync(everyone):
    _, desk, laptop = everyone
    for thread, kind, words in (
        ("one", "update_constraint", "Never use tabs in this project."),
        ("two", "drop_constraint", "Drop the no tabs rule, you can use tabs now."),
    ):
        async with desk.store.transaction():
            await desk.store.threads.ensure("local", thread, mode="fed", client="", project=PROJECT)
        source = await desk.say(words, thread=thread)
        rule = {"kind": kind, "target": "no tabs", "text": words, "source": source, "scope": "project"}
        await desk.call("record_decision", thread, is_library=True, **rule)
    await sync_all(desk, laptop)
    assert [status for _, status, _ in (await laptop.in_force())[1]] == ["lifted"]
    await desk.thread("two").rewind()
    await desk.forget(thread="two")
    await sync_all(desk, laptop)
    for machine, owner in zip(everyone, ("ada", "local", "local"), strict=True):
        assert [status for _, status, _ in (await machine.in_force(owner))[1]] == ["binding"]


@pytest.mark.parametrize("cites", [True, False])
async def test_an_older_export_does_not_revive_the_goal_of_a_rewound_and_forgotten_turn(everyone, tmp_path, cites):
    _, desk, _ = everyone
    turn = await desk.say("Add a redis cache")
    await desk.call("record_decision", kind="add_goal", target="caching layer", **({"source": turn} if cites else {}))
    await desk.thread("shop").rewind()
    older = await export(tmp_path / "older.jsonl", folder=desk.folder)
    await desk.forget(items=(turn,))
    await bring(older, desk.folder)
    assert await ledgers(everyone) == [[]] * 3


async def test_forgetting_a_rewound_turn_brings_back_nothing_that_it_decided_about_its_own_goal(everyone):
    _, desk, laptop = everyone
    turn = await desk.say("Add a redis cache, but not yet")
    for kind in ("add_goal", "defer_goal"):
        await desk.call("record_decision", kind=kind, target="caching layer")
    await desk.call("record_decision", kind="cancel_goal", target="dark mode")
    await sync_all(desk, laptop)
    await desk.thread("shop").rewind()
    await desk.forget(items=(turn,))
    assert await ledgers(everyone) == [[("dark mode", "cancelled")]] * 3


@pytest.mark.parametrize("forgotten", [(0,), (1,), (0, 1), (1, 0)])
@pytest.mark.parametrize("restores", [False, True])
async def test_forgetting_rewound_turns_one_by_one_brings_back_nothing(everyone, tmp_path, forgotten, restores):
    _, desk, laptop = everyone
    turns = []
    for words, kind in (("Add a redis cache", "add_goal"), ("But not yet", "defer_goal")):
        turns.append(await desk.say(words))
        await desk.call("record_decision", kind=kind, target="caching layer")
    await desk.thread("shop").rewind(2)
    older = await export(tmp_path / "older.jsonl", folder=desk.folder)
    await sync_all(desk, laptop)
    for number in forgotten:
        await desk.forget(items=(turns[number],))
        if restores:
            await bring(older, desk.folder)
        assert await ledgers(everyone) == [[]] * 3


async def add_and_defer(machine):
    """Gives a time between the two turns."""
    for words, kind in (("Add a redis cache", "add_goal"), ("But not yet", "defer_goal")):
        await asyncio.sleep(0.02)  # longer than a tick of the coarsest clock
        between = time.time()
        await machine.say(words)
        await machine.call("record_decision", kind=kind, target="caching layer")
    return between


@pytest.mark.parametrize("forgetter", [1, 2])
async def test_forgetting_a_period_that_ends_between_two_rewound_turns_brings_back_nothing(everyone, forgetter):
    _, desk, laptop = everyone
    cut = await add_and_defer(desk)
    await sync_all(desk, laptop)
    await desk.thread("shop").rewind(2)
    await forget(everyone[forgetter].service, Target(before=cut))
    await everyone[forgetter].sync()
    assert await ledgers(everyone) == [[]] * 3


async def test_nor_does_an_import_after_that_period_was_forgotten(everyone, tmp_path):
    _, desk, laptop = everyone
    cut = await add_and_defer(desk)
    await desk.thread("shop").rewind(2)
    await forget(laptop.service, Target(before=cut))
    await bring(await export(tmp_path / "desk.jsonl", folder=desk.folder), laptop.folder)
    assert list((await laptop.in_force())[0].values()) == [[]]


@pytest.mark.parametrize("first", [1, 2])
@pytest.mark.parametrize("cites", [True, False])
async def test_a_turn_that_two_machines_forget_and_one_had_rewound_is_rewound_everywhere(everyone, first, cites):
    _, desk, laptop = everyone
    turn = await desk.say("Add a redis cache")
    await desk.call("record_decision", kind="add_goal", target="caching layer", **({"source": turn} if cites else {}))
    assert await ledgers(everyone) == [[("caching layer", "active")]] * 3
    await desk.thread("shop").rewind()
    for machine in (desk, laptop):
        await machine.forget(items=(turn,))
        await machine.in_force()  # so that the news meets a ledger that is already replayed
    await everyone[first].sync()
    assert await ledgers(everyone) == [[]] * 3


@pytest.mark.parametrize("is_rewound", [True, False])
async def test_an_export_brings_back_no_words_of_a_forgotten_turn(everyone, tmp_path, is_rewound):
    _, desk, laptop = everyone
    turn = await desk.say(words := "Move the payroll to the Zanzibar account before the audit starts")
    await sync_all(desk, laptop)
    await desk.call("record_decision", kind="add_goal", target="wages", text=words)
    if is_rewound:
        await desk.thread("shop").rewind()
    await laptop.forget(items=(turn,))
    await bring(await export(tmp_path / "desk.jsonl", folder=desk.folder), laptop.folder)
    text = (await export(tmp_path / "laptop.md", "markdown", folder=laptop.folder)).read_text(encoding="utf-8")
    assert "Zanzibar" not in text
    assert ("`add_goal` (rewound by the user): wages" if is_rewound else "`add_goal`: wages") in text


@pytest.mark.parametrize("seed", range(3))
async def test_forgetting_messages_changes_no_goal(everyone, seed):
    chance, desk = random.Random(seed), everyone[1]
    later_kinds = ["defer_goal", "replace_solution", "undo_implementation", "complete_goal", "cancel_goal"]
    for target in ("cedar", "walnut", "birch", "maple"):
        turns = []
        for kind in ("add_goal", *chance.sample(later_kinds, 2)):
            turns.append(await desk.say(f"Turn {chance.random()}"))
            with suppress(RethreadError):
                cited = chance.choice([{}, {}, {"source": turns[-1]}])
                await desk.call("record_decision", kind=kind, target=target, text="As agreed", **cited)
        await desk.thread("shop").rewind(chance.choice([1, 2, 3, 3]))
        before = await ledgers(everyone)
        for turn in chance.sample(turns, 2):
            await desk.forget(items=(turn,))
            assert await ledgers(everyone) == before


async def test_a_goal_that_is_added_just_after_a_rewind_holds(everyone):
    _, desk, _ = everyone
    await desk.say("A slip")
    await desk.thread("shop").rewind()
    await desk.call("record_decision", kind="add_goal", target="caching layer")
    assert await ledgers(everyone) == [[("caching layer", "active")]] * 3


async def test_a_thread_that_was_cleared_elsewhere_can_be_cleared_again(everyone):
    _, desk, laptop = everyone
    await desk.thread("shop").clear()
    await laptop.say("Meanwhile")
    await sync_all(laptop, desk)
    await laptop.thread("shop").compact(summary="So far, so good.")
    assert "So far, so good." in str(await laptop.thread("shop").messages())
    assert [window.number for window in await laptop.store.threads.windows(*await laptop.store.threads.all())] == [2, 3]


async def test_a_window_lists_all_its_items_though_each_machine_compacted_by_itself(everyone):
    _, desk, laptop = everyone
    for machine, name in ((desk, "desk"), (laptop, "laptop")):
        await machine.say(f"early {name}")
        await machine.thread("shop").compact()
        await machine.say(f"late {name}")
    await sync_all(desk, laptop)
    for machine in (desk, laptop):
        for window, when in ((1, "early"), (2, "late")):
            listed = await machine.call("list_history", window=window, role="user")
            assert set(re.findall(r"(?:early|late) (?:desk|laptop)", listed)) == {f"{when} desk", f"{when} laptop"}


async def test_the_key_of_a_rewound_append_is_free_on_every_machine(everyone):
    _, desk, laptop = everyone
    first, second = ([{"role": "user", "content": text}] for text in ("cedar", "walnut"))
    await desk.thread("shop").append(first, key="turn 2")
    await sync_all(desk, laptop)
    await desk.thread("shop").rewind()
    await sync_all(desk, laptop)
    assert not await laptop.thread("shop").has_key("turn 2")
    await laptop.thread("shop").append(second, key="turn 2")
    await sync_all(laptop, desk)
    for machine in (desk, laptop):
        await machine.thread("shop").append(second, key="turn 2")
        assert (await machine.thread("shop").messages())[1:] == second
