"""Each owner and each team has a part of the index. A member's search reads theirs and their team's as one."""

import re
import shutil

import pytest

from rethread.api.data.leftovers import finish_wipe, is_wipe_due
from rethread.api.data.preview import preview
from rethread.api.data.quotes import Quotes
from rethread.api.data.targets import choose
from rethread.storage.records import NewItem
from rethread.storage.search import index
from rethread.storage.search.folder import open_index


def indexes_with(word, member):
    """Deleted passages count, since their words stay in the files."""
    folders = sorted(meta.parent for meta in member.folder.rglob("index/*/meta.json"))
    return [folder for folder in folders if open_index(folder).searcher().doc_freq("words", word)]


async def take_back(ada, ending):
    if ending == "unshare":
        await ada.wish("unshare")
    else:
        await ada.forget(items=(ada.first,))
        await ada.sync()


@pytest.mark.parametrize("ending", ["unshare", "forget"])
async def test_what_one_member_takes_back_costs_nobody_else_their_index(team, ending):
    bob, eve = team.bob, team.eve
    for member in (bob, eve):
        await member.write("own", member.shop, "walrus")
        await member.sync()
    for ask in (bob.here, bob.there, eve.there):
        await ask("search_history", query="walrus", scope="all")
    others = [*indexes_with("walrus", team.server), *indexes_with("walrus", bob)]
    assert len(others) == 3
    await take_back(team.ada, ending)
    await finish_wipe(team.server.store, team.server.service.index)
    await bob.sync()
    assert [*indexes_with("walrus", team.server), *indexes_with("walrus", bob)] == others
    assert not indexes_with("zebrafish", bob)


async def test_unsharing_rewrites_no_server_and_a_later_forgetting_leaves_no_trace_of_the_copy(team):
    server = team.server
    for member in (team.ada, team.bob):
        await member.there("search_history", query="zebrafish", scope="all")
    assert len(indexes_with("zebrafish", server)) == 2
    await take_back(team.ada, "unshare")
    assert not await is_wipe_due(server.store)
    await take_back(team.ada, "forget")
    assert not indexes_with("zebrafish", server)
    assert not server.files_hold("zebrafish")
    assert not await finish_wipe(server.store, server.service.index)


async def test_forgetting_deletes_the_index_in_which_the_first_release_kept_every_owner(team):
    server = team.server
    await team.ada.there("search_history", query="zebrafish", scope="all")
    shutil.copytree(next(server.folder.glob("owners/*/index/*")), server.folder / "index" / "0123456789abcdef-1")
    await take_back(team.ada, "forget")
    assert not indexes_with("zebrafish", server)


async def test_a_server_finishes_the_part_that_a_search_found_missing(team, monkeypatch):
    server = team.server.service
    await team.ada.write("cart", team.ada.shop, *(f"walrus n{number}" for number in range(300)))
    await team.ada.sync()
    await server.index.keep_up(60)
    await take_back(team.ada, "forget")
    monkeypatch.setattr(index, "_CATCH_UP_SECONDS", -1)
    asked = {"query": "walrus", "thread": "cart"}
    assert "not indexed yet" in await team.ada.there("search_history", **asked)
    await server.index.keep_up(60)
    assert "not indexed yet" not in await team.ada.there("search_history", **asked)


async def test_a_search_of_ones_own_thread_does_not_wait_for_the_teams_index(team):
    bob = team.bob
    await bob.write("own", bob.shop, "walrus")
    await bob.sync()
    assert "\n  walrus" in await bob.there("search_history", query="walrus", thread="own")
    assert not indexes_with("zebrafish", team.server)


@pytest.mark.parametrize("rare_is", ["own", "shared"])
async def test_a_word_that_is_rare_in_the_whole_project_counts_most_whoever_wrote_it(team, rare_is):
    finder, other = (team.bob, team.ada) if rare_is == "own" else (team.ada, team.bob)
    await finder.write("few", finder.shop, *(f"narwhal seen n{number}" for number in range(3)))
    fillers = [f"{word} seen n{number}" for number in range(3, 40) for word in ("walrus", "seal", "gull")]
    await other.write("many", other.shop, *fillers)
    for member in (finder, other):
        await member.sync()
    reply = await team.bob.there("search_history", query="walrus narwhal", scope="all")
    assert re.findall(r"\n  (\w+) seen", reply) == ["narwhal"] * 3 + ["walrus"] * 7


async def test_the_sync_command_indexes_what_teammates_shared(team):
    async with team.bob.service.index.feeding():
        await team.bob.sync()
    assert indexes_with("zebrafish", team.bob)


async def test_an_update_finds_a_part_that_was_damaged_after_the_last_one(team):
    server = team.server
    assert await server.service.index.update() == 0
    for folder in indexes_with("zebrafish", server):  # Ada's and the team's
        next(folder.glob("*.pos")).unlink()
    assert await server.service.index.update(-1) == 4
    assert await server.service.index.update() == 0
    assert len(indexes_with("zebrafish", server)) == 2


async def test_a_preview_names_what_repeats_an_item_though_the_owners_part_is_not_built(team, monkeypatch):
    server, words = team.server, "The walrus keeps its spare key under the third flowerpot."
    await team.ada.write("keys", team.ada.shop, words, NewItem("assistant", "message", f"Noted: {words}"))
    await team.ada.sync()
    repeat = (await server.store.threads.named("ada", "keys")).last_item
    monkeypatch.setattr(index, "_CATCH_UP_SECONDS", -1)
    found = await preview(server.service, await choose(server.service, items=(repeat - 1,)), Quotes())
    assert [item.id for item in found.similar_items] == [repeat]


@pytest.mark.parametrize("folder", ["index", "owners"])
async def test_a_file_managers_own_file_does_not_stop_a_forgetting(team, folder):
    bob = team.bob
    [item] = await bob.write("own", bob.shop, "walrus")
    await bob.sync()
    await bob.here("search_history", query="walrus", scope="all")
    (bob.folder / folder / ".DS_Store").touch()
    await bob.forget(items=(item,))
    assert not indexes_with("walrus", bob)
