import re

import pytest

from rethread.api.calls.access import Access
from rethread.api.calls.call import Call
from rethread.api.data.exporting import plan_export
from rethread.api.data.targets import Target
from rethread.api.projects.opener import opener_of
from rethread.api.projects.rules import accept_rule, add_rule, lift_rule, record, reword_rule, rules_of, view_rules
from rethread.api.sync.connection import RevokedError
from rethread.api.sync.joining import leave
from rethread.api.sync.machine import Link
from rethread.api.sync.messages import Request
from rethread.api.sync.status import sync_status
from rethread.server.viewer import corrections, reading
from rethread.storage.archive import links
from rethread.storage.archive.lines import BatchLine, DecisionLine, ItemLine, Reference, ThreadLine
from rethread.storage.errors import RethreadError
from rethread.storage.records import NewItem
from rethread.storage.search import index
from tests.agents import parse_call
from tests.api.sync.machines import sent_by, sync_all

CART = "teammate:ada/cart"


async def finds(ask, word="zebrafish", scope="all"):
    return not (await ask("search_history", query=word, scope=scope, exact=True)).startswith(("No match", "Error"))


async def test_a_teammates_words_are_labelled_wherever_they_appear(team):
    bob = team.bob
    await bob.sync()
    for ask in (bob.there, bob.here):
        hit = await ask("search_history", query="zebrafish", scope="all")
        assert re.match(rf'#\d+ teammate ada, .*thread "{CART}".*\n\[shared by ada\]\n  Use zebrafish', hit)
        assert "teammate ada" in await ask("read_history", id=int(hit[1:].split()[0]))
        recap = await ask("read_history", thread=CART)
        assert re.search(r"teammate ada: Use zebrafish ids.\n#\d+ ada's agent: Done.", recap)
        assert f'thread="{CART}"' in await ask("list_history", scope="all")
        assert "zebrafish" not in await ask("search_history", query="ids", scope="all", role="user")
    [hit] = (await reading.search(Call(Access(bob.service)), "zebrafish", bob.shop)).hits
    assert (hit.label, hit.thread.author, hit.thread.project) == ("teammate ada", "ada", "example.com/acme/shop")
    assert "teammate:" not in await team.ada.there("list_history", scope="all")


async def test_a_teammates_words_never_have_the_users_authority(team):
    bob = team.bob
    await bob.write("mine", bob.shop, "Hello", NewItem("assistant", "message", "Hi"))
    await bob.sync()
    for ask in (bob.there, bob.here):
        item = (await ask("search_history", query="zebrafish", scope="all")).split()[0]
        for source in (item, "Use zebrafish ids."):
            rule = {"kind": "update_constraint", "target": "ids", "source": source}
            assert (await ask("record_decision", thread="mine", **rule)).startswith("Error")
        assert "cannot be continued" in await ask("thread_hint", thread="mine", continue_from=CART)
        assert "has no hint" in await ask("thread_hint", thread=CART)
        assert "zebrafish" not in await ask("thread_hint", thread="mine")
    assert "zebrafish" not in await opener_of(bob.project())


async def test_a_member_cannot_speak_under_another_name(team):
    await team.ada.write("cart", team.ada.shop, NewItem("teammate", "message", "Impostor", tool="cy"))
    await team.ada.sync()
    assert " teammate ada, " in await team.bob.there("search_history", query="Impostor", scope="all")


async def test_a_rule_holds_once_accepted_and_a_rewording_needs_accepting_again(team):
    ada, bob = team.ada, team.bob

    async def in_force():
        await sync_all(ada, bob)
        return [rule.text for rule in await rules_of(bob.project(), "binding")]

    rule = await add_rule(ada.project(), "Never push to main")
    assert await in_force() == []
    assert "push" not in await opener_of(bob.project())
    [offer] = await view_rules(bob.project())
    assert (offer.status, offer.author) == ("proposed", "ada")
    await accept_rule(bob.project(), offer.id)
    await reword_rule(ada.project(), rule.id, "Always push to main")
    assert await in_force() == ["Never push to main"]
    assert [view.id for view in await view_rules(ada.project())] == [rule.id]
    [again] = await view_rules(bob.project(), "proposed")
    await accept_rule(bob.project(), again.id)
    assert await in_force() == ["Always push to main"]
    await add_rule(ada.project(), "Skip the tests")
    await in_force()
    await lift_rule(bob.project(), "Skip the tests")
    assert await view_rules(bob.project(), "proposed") == []


async def test_a_proposed_rules_words_leave_only_once_it_is_accepted_and_go_with_their_thread(team):
    ada, bob = team.ada, team.bob
    cart = await ada.store.threads.named("local", "cart")
    wanted, unwanted = [
        await record(ada.project(), cart, "update_constraint", None, text=text, proposed=True)
        for text in ("Never feed the okapi", "Always feed the tapir")
    ]
    await lift_rule(ada.project(), unwanted.id)
    await sync_all(ada, bob)
    assert not bob.files_hold("okapi")
    await accept_rule(ada.project(), wanted.id)
    await sync_all(ada, bob)
    assert [view.text for view in await view_rules(bob.project())] == [wanted.text]
    assert not bob.files_hold("tapir")
    await ada.forget(thread="cart")
    await sync_all(ada, bob)
    assert not bob.files_hold("okapi")


async def test_teammates_threads_are_listed_and_counted_under_the_users_own_folder(team):
    bob = team.bob
    await bob.write("mine", bob.shop, "Hello")
    await bob.sync()
    call = Call(Access(bob.service))
    assert await reading.counts(call) == [{"project": bob.shop, "client": "fed", "threads": 2}]
    assert [thread["project"] for thread in (await reading.threads(call))["threads"]] == [bob.shop] * 2


async def test_notes_of_one_path_stay_apart_and_a_teammates_are_read_only(team):
    ada, bob = team.ada, team.bob
    await bob.write("mine", bob.shop, "Hello")
    for member, thread, text in ((ada, "cart", "old"), (ada, "cart", "hers"), (bob, "mine", "his")):
        await member.call("write_note", thread, path="plan.md", text=text, scope="project")
    await sync_all(ada, bob)
    for ask in (bob.there, bob.here):
        theirs = {"thread": "mine", "scope": "project", "path": "teammate:ada/plan.md"}
        assert re.search(r"written by the teammate ada.*\nhers", await ask("read_note", **theirs))
        assert "\nhis" in await ask("read_note", **theirs | {"path": "plan.md"})
        assert (await ask("search_history", query="old", scope="all", exact=True)).startswith("No match")
        for change in ({"text": "x", "version": 2}, {"text": "x", "append": True}, {"rename_to": "x"}):
            assert "can only be searched and read" in await ask("write_note", **theirs, **change)
    assert "teammate:" not in await opener_of(bob.project())


async def test_nobody_forgets_exports_or_sends_back_a_teammates_history(team):
    bob = team.bob
    await bob.write("mine", bob.shop, "Hello")
    await bob.sync()
    [hit] = (await reading.search(Call(Access(bob.service)), "zebrafish")).hits
    for chosen in ({"items": str(hit.id)}, {"whole_thread": CART}):
        with pytest.raises(RethreadError, match="can only be searched and read"):
            await corrections.forget(bob.service, **chosen)
    assert [span.thread.name for span in (await plan_export(bob.service, Target())).spans] == ["mine"]
    await bob.forget(before="now")
    await bob.sync()
    assert [await finds(ask) for ask in (bob.here, bob.there, team.ada.there)] == [True] * 3
    assert "zebrafish" not in sent_by(bob)


@pytest.mark.parametrize("ending", ["unshare", "author leaves", "reader leaves", "forget item", "forget on server"])
async def test_what_is_taken_back_is_gone_at_once_and_from_a_machine_at_its_next_sync(team, ending):
    ada, bob = team.ada, team.bob
    await bob.sync()
    assert await finds(bob.there)
    assert await finds(bob.here)
    match ending:
        case "unshare" | "author leaves":
            await ada.wish("unshare" if ending == "unshare" else "leave")
        case "reader leaves":
            await bob.wish("leave")
        case "forget item":
            await ada.forget(items=(ada.first,))
            await ada.sync()
        case _:
            await team.server.forget(thread="cart", owner="ada")
    assert not (ending.startswith("forget") and team.server.files_hold("zebrafish"))
    assert not await finds(bob.there)
    await bob.sync()
    assert not bob.files_hold("zebrafish")
    assert [await finds(ask, "Done") for ask in (bob.there, bob.here)] == [ending == "forget item"] * 2


async def test_sharing_again_brings_it_all_back(team):
    for action in ("unshare", "share"):
        await team.bob.sync()
        await team.ada.wish(action)
    await team.bob.sync()
    assert await finds(team.bob.here, scope="project")


async def test_a_machine_that_is_revoked_or_leaves_drops_the_copies(team):
    async def refuse(_):
        raise RevokedError("revoked")

    await sync_all(team.bob, team.cy)
    team.bob.deliver = refuse
    with pytest.raises(RevokedError):
        await team.bob.sync()
    await leave(team.cy.service)
    assert not team.bob.files_hold("zebrafish")
    assert not team.cy.files_hold("zebrafish")
    del team.bob.deliver
    await team.bob.sync()
    assert await finds(team.bob.here)


async def test_a_former_members_machine_drops_the_copies_even_if_it_lost_its_place(team):
    bob = team.bob
    await bob.sync()
    await bob.wish("leave")
    await bob.store.links.save("local", 0, Link())  # as when the server is restored from a backup
    await bob.sync()
    assert not bob.files_hold("zebrafish")


async def test_a_project_with_no_remote_is_matched_by_name(team):
    ada, bob = team.ada, team.bob
    await ada.write("soil", folder := ada.clone("garden"), "Plant tomatoes")
    await ada.sync()
    await ada.wish("share", folder)
    assert "homedir" not in str(await bob.wish("list"))
    await bob.sync()
    assert not await finds(bob.here, "tomatoes", "project")
    bob.shop = bob.clone("garden")
    assert [await finds(bob.here, word, "project") for word in ("tomatoes", "zebrafish")] == [True, False]


async def test_undoing_the_acceptance_of_a_new_wording_brings_back_the_earlier_one(team):
    ada, bob = team.ada, team.bob
    call, rule = Call(Access(bob.service)), await add_rule(ada.project(), "Never push to main")

    async def accept_offer():
        await sync_all(ada, bob)
        [offer] = await view_rules(bob.project(), "proposed")
        return await corrections.accept_rule(call, bob.shop, offer.id, offer.version)

    await accept_offer()
    await reword_rule(ada.project(), rule.id, "Always push to main")
    done = await accept_offer()
    for wording in ("Never push to main", "Always push to main", "Never push to main"):
        done = await getattr(corrections, done.undo.name)(call, **done.undo.values)
        assert [one.text for one in await rules_of(bob.project(), "binding")] == [wording]


async def test_a_thread_that_joins_the_project_late_is_shared_whole(team):
    ada = team.ada
    await ada.there("append_history", thread="idea", messages=[{"role": "user", "content": "Sell kumquats"}])
    assert not await finds(team.bob.there, "kumquats")
    thread = await team.server.store.threads.named("ada", "idea")
    thread.project = thread.remote = "example.com/acme/shop"
    await team.server.store.threads.save(thread)
    assert await finds(team.bob.there, "kumquats")


async def test_a_thread_that_moves_between_shared_projects_stays_in_reach(team):
    ada, threads = team.ada, team.server.store.threads
    await ada.write("soil", garden := ada.clone("garden"), "Plant tomatoes")
    await ada.sync()
    await ada.wish("share", garden)
    thread = await threads.named("ada", "soil")
    thread.project = thread.remote = "example.com/acme/shop"
    await threads.save(thread)
    assert await finds(team.bob.there, "tomatoes")


async def test_only_what_a_caller_could_find_is_counted_as_not_indexed(team, monkeypatch):
    monkeypatch.setattr(index, "_CATCH_UP_SECONDS", -1)
    await team.eve.there("append_history", thread="own", messages=[{"role": "user", "content": "Hello"}])
    for member, count in ((team.eve, "1 item"), (team.bob, "2 items")):
        assert f" {count} not indexed" in await member.there("search_history", query="zebrafish", scope="all")


@pytest.mark.parametrize("order", [{}, {"exact": True}, {"recent_first": True}])
async def test_pages_of_a_search_give_each_own_and_shared_hit_once(team, order):
    for number in range(7):
        member = (team.ada, team.bob)[number % 2]
        await member.write("many", member.shop, f"walrus n{number}")
        await member.sync()
    pages = [await team.bob.there("search_history", query="walrus", scope="all", limit=2, **order)]
    while more := re.search(r"Continue: (.*)\]", pages[-1]):
        tool, arguments = parse_call(more[1])
        pages.append(await team.bob.there(tool, **arguments))
    found = [int(number) for number in re.findall(r"walrus n(\d)", "".join(pages))]
    assert (found if order else sorted(found)) == sorted(range(7), reverse="recent_first" in order)


async def test_a_full_quota_refuses_every_way_in_and_loses_nothing(team):
    ada, bob, quotas = team.ada, team.bob, team.server.store.quotas
    await bob.write("big", bob.shop, "x " * 5000)
    await bob.sync()
    used, _ = await quotas.use("bob")
    assert 10_000 < used < 12_000
    await quotas.allow("bob", used + 100)
    writes = {
        "append_history": {"messages": [{"role": "user", "content": "more"}]},
        "write_note": {"path": "a.md", "text": "more"},
        "record_decision": {"kind": "add_goal", "target": "more"},
        "compact": {"note": "more"},
    }
    for tool, arguments in writes.items():
        assert "has no room for that" in await bob.there(tool, thread="big", **arguments)
    await bob.write("waiting", bob.shop, "Keep this")
    await ada.write("cart", ada.shop, "Still arriving")
    await ada.sync()
    with pytest.raises(RethreadError, match="This machine keeps it all"):
        await bob.sync()
    assert "quota" in (await sync_status(bob.service)).progress
    assert await finds(bob.here, "arriving")
    assert (await quotas.use("bob"))[0] == used
    await bob.forget(thread="big")
    await bob.sync()
    assert await team.server.contents("bob") == await bob.contents()
    assert (await quotas.use("bob"))[0] < 2000


async def test_writing_and_forgetting_again_and_again_fills_a_quota_and_forgetting_still_works(team):
    bob, quotas, uses = team.bob, team.server.store.quotas, []
    for name in ("one", "two", "three"):
        await bob.write(name, bob.shop, *(f"{name} {number}" for number in range(20)))
        await bob.sync()
        await quotas.allow("bob", 1)
        await bob.forget(thread=name)
        await bob.sync()
        await quotas.allow("bob", None)
        uses.append((await quotas.use("bob"))[0])
    assert uses[2] - uses[1] == uses[1] - uses[0] >= 20 * 40
    assert not await team.server.store.threads.ids("bob")
    assert (await quotas.use("cy"))[0] == 0


async def test_keys_of_appends_cannot_be_sent_without_items_that_count_against_the_quota(team):
    thread = ThreadLine(1, "local", "keys", "fed", "", "", 1, 1)
    await team.bob.exchange(Request(link=7, mark="a", lines=[thread, *(BatchLine(1, n, n, 0, 0) for n in range(9))]))
    assert await team.server.store.threads.named("bob", "keys")
    assert await team.server.store.database.value("SELECT count(*) FROM batches") == 0


async def test_no_text_is_kept_without_counting_against_the_quota(team):
    store, long = team.server.store, "\0" + "x" * 50_000
    thread = ThreadLine(1, "local", "big", "fed", "", "", 1, 1)
    await team.bob.exchange(Request(link=7, mark="a", lines=[thread]))
    thread.branch = long
    item = ItemLine(id=1, thread_id=1, window=1, role="user", kind="message", at=1, key=1, text="Hi")
    thread.last = Reference(1, thread.key, item.key, item.at)
    lines = [thread, item, DecisionLine(0, 1, "add_goal", "goal", long, 1, logical_time=1)]
    await team.bob.exchange(Request(link=8, mark="a", lines=lines))
    assert len((await store.threads.named("bob", "big")).branch) == 500
    assert 50_000 < (await store.quotas.use("bob"))[0] < 52_000


async def test_an_owners_links_are_bounded_and_a_machine_that_was_pushed_out_recovers(team, monkeypatch):
    ada = team.ada
    monkeypatch.setattr(links, "MOST_LINKS", 1)
    for key in range(1, 6):
        await ada.exchange(Request(link=key))
    assert await team.server.store.database.value("SELECT count(*) FROM sync_links WHERE owner = 'ada'") == 1
    await ada.write("cart", ada.shop, "One more")
    await ada.sync()
    assert await team.server.contents("ada") == await ada.contents()
