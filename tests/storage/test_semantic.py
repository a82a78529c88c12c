"""Search by meaning, with the real model. `source .ci/semantic` fetches it."""

import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import pytest
from filelock import FileLock, Timeout
from hypothesis import given
from hypothesis import strategies as st

from rethread.api.admin.downloads import fetch_model
from rethread.storage.errors import RethreadError
from rethread.storage.records import NewItem
from rethread.storage.semantic import embedder, model
from rethread.storage.semantic.pieces import pieces
from rethread.storage.semantic.vectors import open_vectors
from rethread.storage.store import open_store
from tests.agents import connect, hit_ids, rethread
from tests.cli.people import converse, use_tool
from tests.fake_endpoints import Fault, local_server, send
from tests.storage.search.searching import History
from tests.vocabulary import install_vocabulary

QUESTION = "Which animal was ill?"  # it has no word of the answer
ANSWER = "Our puppy kept vomiting, so I drove him to a vet."
OTHERS = ("Rebase onto main before merging.", "Invoices go out every Friday.", "Paint both fences green.")
FILES = (model.TOKENIZER, model.WEIGHTS)


@pytest.fixture
def extra(monkeypatch):
    """The extra's packages, for this process and those that it starts. Gives the folder that has the model."""
    if not (packages := os.environ.get("TEST_SEMANTIC_PACKAGES")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the model: source .ci/semantic")
    monkeypatch.syspath_prepend(packages)
    monkeypatch.setenv("PYTHONPATH", packages)
    monkeypatch.setattr(embedder, "_CATCH_UP_SECONDS", 60)  # however busy the machine is
    return Path(os.environ["TEST_SEMANTIC_MODEL"])


@pytest.fixture
def folder(extra, home):
    folder = install_vocabulary(home / "store")
    for file in FILES:
        shutil.copy(file.path(extra), folder)
    return folder


@pytest.fixture
def history(folder, store):
    return History(store)


def vectors_in(folder):
    with closing(sqlite3.connect(folder / "vectors.db")) as database:
        return dict(database.execute("SELECT key, vectors FROM records WHERE vectors IS NOT NULL"))


def files_with(folder, vectors):
    """Any stretch counts, since a row may be spread over pages."""
    stretches = [vectors[start : start + 32] for start in range(0, len(vectors), 32)]
    files = (file for file in folder.rglob("*") if file.is_file() and file.suffix != ".onnx")
    return [file.name for file in files if any(map(file.read_bytes().__contains__, stretches))]


async def test_a_question_finds_an_answer_that_has_none_of_its_words(history):
    ids = await history.add(*OTHERS, "Billy will fill it in.", ANSWER)
    results = await history.search(QUESTION)
    assert (results.hits[0].found.id, results.hits[0].snippet) == (ids[-1], ANSWER)
    assert (results.meaning_gap, results.loosened) == ("", None)


async def test_the_near_part_of_a_long_message_is_shown(history):
    filler = [f"Step {number} of the build compiles module {number} and links it." for number in range(200)]
    await history.add(" ".join([*filler[:125], "\n" + f"{ANSWER} " * 8, *filler[125:]]), *OTHERS)
    assert ANSWER in (await history.snippets(QUESTION))[0]


async def test_a_question_about_something_never_mentioned_has_no_match(history):
    await history.add(*OTHERS)
    assert await history.ids("Who studies volcanoes?") == []


async def test_a_fragment_or_an_exact_search_needs_no_vectors(history, folder):
    [item] = await history.add(ANSWER)
    assert await history.ids("puppy kept vomiting") == await history.ids("a vet", exact=True) == [item]
    assert not (folder / "vectors.db").exists()


async def test_only_dialogue_and_current_notes_are_embedded(history, folder):
    asked, _, answered, _ = await history.add(
        "How is he?",
        NewItem("tool", "result", ANSWER, tool="shell"),
        NewItem("assistant", "message", "Better."),
        NewItem("user", "context", ANSWER),
    )
    await history.note("pets.md", ANSWER)
    assert [hit.found.path for hit in (await history.search(QUESTION, role="note")).hits] == ["pets.md"]
    await history.note("pets.md", OTHERS[0])
    assert (await history.search(QUESTION, role="note")).hits == []
    assert set(vectors_in(folder)) == {asked, answered, -2}


async def test_filters_threads_and_owners_hold_however_near_the_rest_is(history):
    await history.add(*(f"Which animal was ill on day {day}?" for day in range(150)), name="other")
    await history.add(ANSWER, name="theirs", owner="someone")
    [answer] = await history.add(NewItem("assistant", "message", ANSWER, at=1000))
    thread = await history.thread()
    for narrowed in ({"role": "assistant"}, {"until": 2000}, {"thread_ids": [thread.id]}):
        assert await history.ids(QUESTION, **narrowed) == [answer]
    assert await history.ids(QUESTION, thread_ids=[]) == await history.ids(QUESTION, owner="nobody") == []
    assert await history.ids(QUESTION, thread_ids=[], inherited_items=[(thread.id, answer)]) == [answer]
    assert await history.ids(QUESTION, thread_ids=[], inherited_items=[(thread.id, answer - 1)]) == []


async def test_a_server_finishes_the_vectors_that_a_question_found_missing(history, folder, monkeypatch):
    ids = await history.add(ANSWER, owner="ada")
    await history.index.embed()
    shutil.rmtree(folder / "owners")
    monkeypatch.setattr(embedder, "_CATCH_UP_SECONDS", -1)
    assert (await history.search(QUESTION, owner="ada")).meaning_gap
    await history.index.embed()
    results = await history.search(QUESTION, owner="ada")
    assert ([hit.found.id for hit in results.hits], results.meaning_gap) == (ids, "")


async def test_a_thread_finds_nothing_out_of_its_reach(folder):
    await converse("pets", ANSWER)
    await converse("work", *OTHERS)
    assert hit_ids(await use_tool("pets", "search_history", query=QUESTION, scope="all")) == [1]
    assert "puppy" not in await use_tool("work", "search_history", query=QUESTION, scope="all")


async def test_paging_shows_each_hit_once(history):
    ids = await history.add(*(f"Puppy number {number} kept vomiting." for number in range(12)))
    assert sorted(hit.found.id for hit in await history.pages(QUESTION, limit=5)) == ids


@pytest.mark.sqlite
async def test_the_newest_are_embedded_first_and_a_reply_says_what_is_left(history, folder, monkeypatch):
    ids = await history.add(*(NewItem("user", "message", f"Note {at}.", at=at) for at in (30, 10, 40, 20)))
    with history.store.changes.reading("local") as changes, open_vectors(folder, changes) as vectors:
        vectors.read_log()
        assert [key for key, _ in vectors.waiting(None, 3)] == [ids[2], ids[0], ids[3]]
    monkeypatch.setattr(embedder, "_CATCH_UP_SECONDS", 0)
    assert "up to 4 of the items" in await use_tool("main", "search_history", query="Which note?")
    assert await history.index.embed() == 0
    assert "behind" not in await use_tool("main", "search_history", query="Which note?")


async def test_a_server_embeds_by_itself_under_a_lock_and_another_takes_over(folder):
    async def embedded(count):
        async with asyncio.timeout(60):
            while not ((folder / "vectors.lock").exists() and await asyncio.to_thread(has_vectors, count)):
                await asyncio.sleep(0.1)

    def has_vectors(count):
        try:
            return len(vectors_in(folder)) == count
        except sqlite3.OperationalError:  # the table is not made yet
            return False

    async with connect(thread="pets", stdio=True) as first:
        await first.say(ANSWER)
        await embedded(1)
        with pytest.raises(Timeout):
            FileLock(folder / "vectors.lock").acquire(blocking=False)
    async with connect(thread="pets", stdio=True) as agent:
        await agent.say(*OTHERS)
        await embedded(4)
        assert hit_ids(await agent.search_history(query=QUESTION))[0] == 1
    assert not list(Path.home().rglob("*onnxruntime*"))  # where its telemetry would keep an id


@pytest.mark.parametrize("has_extra_still", [True, False])
async def test_forget_leaves_no_vector_of_what_went_and_keeps_the_others(folder, monkeypatch, has_extra_still):
    await converse("pets", *OTHERS, ANSWER, notes=[("pets.md", f"# Pets\n{ANSWER}"), ("plan.md", OTHERS[0])])
    await use_tool("pets", "search_history", query=QUESTION)
    before = vectors_in(folder)
    assert files_with(folder, before[4]) == files_with(folder, before[-1]) == ["vectors.db"]
    if not has_extra_still:
        monkeypatch.delenv("PYTHONPATH")
    rethread("forget", 4, "--yes")
    rethread("forget", "--thread", "pets", "--note", "pets.md", "--yes")
    assert files_with(folder, before[4]) == files_with(folder, before[-1]) == []
    assert vectors_in(folder) == {key: before[key] for key in (1, 2, 3, -2)}
    assert "puppy" not in await use_tool("pets", "search_history", query=QUESTION)


async def test_a_text_forgotten_while_it_was_being_embedded_gets_no_vector(history, folder):
    [item, _] = await history.add(ANSWER, OTHERS[0])
    with history.store.changes.reading("local") as changes, open_vectors(folder, changes) as vectors:
        vectors.read_log()
        digest = dict(vectors.waiting(None, 2))[item]
        rethread("forget", item, "--yes")
        vectors.put([(item, digest, bytes(8), b"v" * model.DIMENSIONS)])
    assert vectors_in(folder) == {}


@pytest.mark.sqlite
async def test_vectors_follow_a_database_that_was_put_in_place_of_another(folder, tmp_path):
    async with open_store(folder) as store:
        await History(store).add(OTHERS[0])
    shutil.copy(folder / "rethread.db", tmp_path)
    for texts, expected in (((ANSWER, OTHERS[1]), 2), ((OTHERS[1], ANSWER), 3)):
        shutil.copy(tmp_path / "rethread.db", folder)
        async with open_store(folder) as store:
            await History(store).add(*texts)
            assert (await History(store).ids(QUESTION))[0] == expected


async def test_damaged_vectors_are_reported_once_and_made_anew(history, folder):
    [item] = await history.add(ANSWER)
    assert await history.ids(QUESTION) == [item]
    (folder / "vectors.db").write_bytes(b"not a database" * 100)
    results = await history.search("What of the puppy?")
    assert results.hits[0].found.id == item and results.meaning_gap.startswith("Searched by words alone.")
    assert await history.ids(QUESTION) == [item]


@pytest.mark.parametrize("file", FILES, ids=["tokenizer", "weights"])
@pytest.mark.parametrize("state", ["missing", "damaged"])
async def test_without_a_sound_model_a_question_is_searched_by_its_words(folder, file, state):
    await converse("pets", ANSWER)
    path = file.path(folder)
    path.write_bytes(path.read_bytes()[:-1]) if state == "damaged" else path.unlink()
    reply = await use_tool("pets", "search_history", query="Where did the puppy go?")
    assert reply.startswith(f"Searched by words alone. The model is {state}. Run `rethread doctor --fix`.")
    assert hit_ids(reply) == [1]


async def test_doctor_embeds_what_waits_and_setup_goes_on_without_the_model(folder, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("HTTPS_PROXY", "no-such-scheme://")  # a download fails before any connection is made
    await converse("pets", ANSWER)
    assert "ok      vectors: Questions are also searched by meaning" in rethread("doctor", "--fix").stdout
    assert set(vectors_in(folder)) == {1}
    model.WEIGHTS.path(folder).unlink()
    assert "note    model: It is missing or damaged" in rethread("doctor").stdout
    assert "Could not install the model" in rethread("doctor", "--fix").stderr
    assert "Could not install the model" in rethread("setup", "codex").stderr


def test_only_the_pinned_model_is_installed_and_only_what_is_lacking_is_fetched(extra, tmp_path):
    asked = []

    def serve(handler, _):
        asked.append(name := handler.path.rpartition("/")[2])
        send(handler, Fault(200, (extra / f"MiniLM-{name}").read_bytes()))

    with local_server(lambda handler, _: send(handler, Fault(200, "<p>Sign in</p>"))) as url:
        with pytest.raises(RethreadError, match="not the model"):
            fetch_model(tmp_path, url=url)
        assert list(model.lacking(tmp_path)) == list(FILES)
    with local_server(serve) as url:
        fetch_model(tmp_path, url=url)
        model.TOKENIZER.path(tmp_path).write_bytes(b"{}")
        fetch_model(tmp_path, url=url)
    assert asked == ["tokenizer.json", "model_quantized.onnx", "tokenizer.json"]
    assert list(model.lacking(tmp_path)) == []


async def test_any_text_can_be_embedded_and_asked_about(history):
    await history.add("", " \n", "\0[SEP]\ud800", "数据库" * 40_000, "x" * 3_000, ANSWER)
    assert await history.index.embed() == 0
    assert (await history.snippets(f"{QUESTION[:-1]} \ud800?"))[0] == ANSWER


@pytest.mark.sqlite
async def test_without_the_extra_a_question_loads_and_writes_nothing_for_it(home):
    await converse("pets", ANSWER)
    command = [sys.executable, "-X", "importtime", "-m", "rethread.cli", "search", "Where did the puppy go?"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert ANSWER in done.stdout and "meaning" not in done.stdout and "words alone" not in done.stdout
    assert "semantic." not in done.stderr and "numpy" not in done.stderr
    assert not list(home.glob("store/vectors*"))


@given(st.lists(st.sampled_from(["word ", "End. ", "\n", " " * 300, "x" * 400, "库"]), max_size=80).map("".join))
def test_pieces_are_short_and_hold_every_character_but_spaces_once(text):
    spans = pieces(text)
    assert all(0 < end - start <= 500 for start, end in spans)
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(spans))
    assert "".join("".join(text[start:end] for start, end in spans).split()) == "".join(text.split())
