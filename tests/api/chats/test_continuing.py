import json
import random

import pytest

from tests.agents import connect, rethread
from tests.api.chats.chatting import DESKTOP, age_by, chat, listed, name_in, three_on_porto

NO_CAR = [{"target": "hire a car", "source": "forget the car"}]


async def test_an_empty_text_does_not_wipe_what_a_chat_saved():
    async with connect(DESKTOP) as desktop:
        name = await chat(desktop, "Hotel Aliados.")
        assert "Renamed this chat" in await desktop.write_note(thread=name, title="Porto", text="")
        assert "CANCELLED" in await desktop.write_note(thread=name, cancelled=NO_CAR, text=" ")
        assert "Nothing was saved" in await desktop.refused("write_note", thread=name, text="")
        assert "Hotel Aliados." in await desktop.thread_hint(continue_from="latest")


async def test_three_chats_on_one_subject_are_one_choice_that_one_call_picks_up():
    async with connect(DESKTOP) as desktop:
        first, _, third = await three_on_porto(desktop)
        for reply in (await desktop.list_history(scope="all"), await desktop.thread_hint()):
            assert (listed(reply), name_in(reply)) == (["Porto trip (3)"], third)
            assert "Hotel Bolhao. Next: museums." in reply
            assert reply.index('Continues "Porto trip (2)"') < reply.index('which continues "Porto trip"')
        for wanted in ("latest", "where we left off", "the Porto one", "Aliados", first):
            hint = await desktop.thread_hint(continue_from=wanted)
            assert hint.startswith('Picked up "Porto trip (3)"')
            assert "Hotel Bolhao" in hint
            assert "Call first" not in hint


@pytest.mark.parametrize(
    ("ages", "is_picked"), [((0, 0.5), False), ((0, 24), True), ((24, 48), False), ((24, 170), True)]
)
async def test_with_no_subject_the_latest_chat_is_picked_only_if_it_stands_out(store, ages, is_picked):
    async with connect(DESKTOP) as desktop:
        for title, hours in zip(("Essay", "Garden"), ages, strict=True):
            await age_by(store, await chat(desktop, title), hours)
        reply = await desktop.thread_hint(continue_from="latest")
    assert reply.startswith('Picked up "Essay"') == is_picked
    assert listed(reply) == ([] if is_picked else ["Essay", "Garden"])
    assert len(await store.threads.all()) == 2 + is_picked


async def test_a_subject_picks_one_chat_or_narrows_the_list():
    async with connect(DESKTOP) as desktop:
        assert "No earlier chat" in await desktop.thread_hint(continue_from="latest")
        for text in ("Kitchen floor\nPorcelain tiles.", "Bathroom floor\nVinyl, unlike the kitchen.", "Essay\nTides."):
            await chat(desktop, text)
        for subject in ("kitchen", "my kitchen floors", "tile"):
            assert (await desktop.thread_hint(continue_from=subject)).startswith('Picked up "Kitchen floor"')
        assert listed(await desktop.thread_hint(continue_from="floor")) == ["Bathroom floor", "Kitchen floor"]
        assert listed(await desktop.thread_hint(continue_from="wedding guests seating tides")) == ["Essay"]
        assert "no chat has those words" in await desktop.thread_hint(continue_from="wedding")


async def test_while_chats_are_not_indexed_none_is_picked_by_its_subject_and_the_reply_says_why(monkeypatch):
    monkeypatch.setattr("rethread.storage.search.index._CATCH_UP_SECONDS", -1)
    monkeypatch.setattr("rethread.api.service._IDLE_SECONDS", 3600)
    async with connect(DESKTOP) as desktop:
        for text in ("Porto trip\nHotel Aliados.", "Essay\nTides."):
            await chat(desktop, text)
        reply = await desktop.thread_hint(continue_from="Porto")
    assert "not indexed yet" in reply
    assert listed(reply) == ["Porto trip", "Essay"]


async def test_a_wrong_pick_changes_no_list_and_leaves_nothing_in_the_right_one():
    async with connect(DESKTOP) as desktop:
        await chat(desktop, "Porto trip", cancelled=NO_CAR)
        await chat(desktop, "Essay on tides")
        before = await desktop.list_history(scope="all")
        wrong = name_in(await desktop.thread_hint(continue_from="Porto"))
        assert await desktop.list_history(scope="all") == before
        hint = await desktop.thread_hint(continue_from="essay", thread=wrong)
    assert name_in(hint) == wrong
    assert "tides" in hint
    assert "hire a car" not in hint


async def test_what_a_chat_saved_before_it_picked_up_another_hides_nothing_and_is_kept():
    async with connect(DESKTOP) as desktop:
        await chat(desktop, "Porto trip\nHotel Aliados.")
        own = await chat(desktop, "A question\nThe user asks about Porto.")
        assert "Aliados" in await desktop.thread_hint(continue_from="Porto", thread=own)
        assert listed(await desktop.list_history(scope="all")) == ["A question", "Porto trip"]


async def test_every_save_can_be_reached_from_the_list_however_chats_branch():
    chance = random.Random(7)
    async with connect(DESKTOP) as desktop:
        names = []
        for number in range(25):
            earlier = chance.choice([None, *names])
            if earlier and chance.random() < 0.4:
                await desktop.write_note(thread=earlier, text=f"Plan\nStep {number}.")
            else:
                names.append(await chat(desktop, f"Plan\nStep {number}.", earlier))
            reply = "\n".join(await desktop.pages("list_history", scope="all", limit=3))
            assert f"Step {number}." in reply.splitlines()[2]
            assert len(set(listed(reply))) == len(listed(reply))
            assert "replaced" not in await desktop.read_note(thread=name_in(reply), path="checkpoint.md")


async def test_a_note_that_a_later_chat_replaced_points_to_the_current_one_wherever_it_appears():
    async with connect(DESKTOP) as desktop:
        first, second, third = await three_on_porto(desktop)
        pointer = f'read_note(path="checkpoint.md", thread="{third}")'
        for old in (first, second):
            assert pointer in await desktop.read_note(thread=old, path="checkpoint.md")
            assert pointer in await desktop.read_note(thread=old)
            assert pointer in await desktop.thread_hint(thread=old)
        for asking in (None, third):
            assert (await desktop.search_history(query="hotel", scope="all", thread=asking)).count(pointer) == 2
        resources = (await desktop.client.list_resources()).resources
        assert [pointer in resource.description for resource in resources] == [False, True, True]
    assert rethread("notes", "list", "--all").stdout.count(f"replaced in {third}") == 2


async def test_one_call_opens_titles_and_saves_a_chat_with_its_reversals():
    async with connect(DESKTOP) as desktop:
        name = await chat(desktop, "By train.", title="Porto trip", cancelled=NO_CAR)
        own = desktop.given(thread=name)
        assert "Recorded" not in await own.write_note(text="By train, in May.", cancelled=json.dumps(NO_CAR))
        hint = await desktop.thread_hint(continue_from="latest")
        assert all(words in hint for words in ("Porto trip", "in May", "CANCELLED", "forget the car"))

        refused = await own.write_note(text="In June.", restored=[{"target": "hire a car", "source": "nice weather"}])
        assert "Not recorded" in refused
        assert "In June." in await own.read_note(path="checkpoint.md")
        await own.write_note(restored=[{"target": "hire a car", "source": "let's hire a car after all"}])
        assert "CANCELLED" not in await own.thread_hint()


async def test_the_model_renames_a_chat_and_no_two_have_one_title():
    async with connect(DESKTOP) as desktop:
        await chat(desktop, "a", title="Essay")
        name = await chat(desktop, "b", title="Essay")
        assert listed(await desktop.list_history(scope="all")) == ["Essay (2)", "Essay"]
        assert listed(await desktop.thread_hint(continue_from="essay")) == ["Essay (2)", "Essay"]
        assert (await desktop.thread_hint(continue_from="Essay (2)")).startswith('Picked up "Essay (2)"')
        await desktop.write_note(thread=name, title="Tides")
        assert listed(await desktop.list_history(scope="all")) == ["Tides", "Essay"]
        assert "already" in await desktop.refused("write_note", thread=name, title="essay")
        await desktop.write_note(thread=name, text="c", title="Essay")
        await chat(desktop, "d", name, title="Essay")
        assert listed(await desktop.list_history(scope="all")) == ["Tides (2)", "Essay"]
        assert "Pass `text`" in await desktop.refused("write_note", title="Nothing")


async def test_a_chats_tools_fit_in_8000_bytes_too():
    async with connect(DESKTOP) as desktop:
        tools = (await desktop.client.list_tools()).tools
    assert len(tools) == 10
    assert sum(len(f"{tool.name}{tool.description}{json.dumps(tool.input_schema)}".encode()) for tool in tools) < 8000


async def test_where_were_we_names_no_subject():
    async with connect(DESKTOP) as desktop:
        await chat(desktop, "Porto trip")
        assert 'Picked up "Porto trip"' in await desktop.thread_hint(continue_from="where were we?")
