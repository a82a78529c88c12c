import random

import pytest

from rethread.storage.records import NewItem
from tests.storage.search.searching import History

FILLER = [f"Routine entry {n}, with little in it." for n in range(12)]


@pytest.fixture
def history(store):
    return History(store)


def reply(text):
    return NewItem("assistant", "message", text)


def output(text):
    return NewItem("tool", "result", text, tool="read")


async def test_an_explanation_beats_files_that_have_more_of_its_words_unless_they_are_quoted(history):
    source = "# drop the retry wrapper of module {}\n" + "total += rows.count()\n" * 8
    files = await history.add(*(output(source.format(n)) for n in range(15)))
    *_, why = await history.add(*FILLER, reply("The retry wrapper hid real errors from the caller, and so it went."))
    assert (await history.ids("Why did we drop the retry wrapper?"))[0] == why
    assert (await history.ids("drop the retry wrapper"))[0] in files
    *_, asked = await history.add(*FILLER, "Why did we drop the retry wrapper?")
    ids = await history.ids("Why did we drop the retry wrapper?")
    assert ids[0] == asked
    assert why in ids[:5]


async def test_an_answer_with_none_of_the_words_follows_its_question_across_any_tool_calls(history):
    *_, asked = await history.add(*FILLER, "Which port does staging use?")
    *_, answer = await history.add(*(output(f"line {n}") for n in range(30)), reply("7001."))
    await history.add(*FILLER, reply("A staging area is not a port of call."))
    assert {*(await history.ids("what is the staging port?"))[:2]} == {asked, answer}


async def test_a_neighbour_obeys_the_filters(history):
    asked, _ = await history.add("Which port does staging use?", reply("7001."))
    assert await history.ids("what is the staging port?", role="user") == [asked]


async def test_a_message_keeps_its_turn_when_it_is_indexed_later(history):
    [asked] = await history.add("Which port does staging use?")
    await history.search("port")
    _, answer = await history.add(output("noise"), reply("7001."))
    assert {*await history.ids("what is the staging port?")} == {asked, answer}


async def test_a_hit_goes_on_to_the_fact_in_whole_sentences(history):
    around = " ".join(f"Sentence {n} is about the weather." for n in range(25))
    fact = "We looked at the cache. It had to go, since one tenant could see what another had stored."
    await history.add(*FILLER, reply(f"{around} {fact} {around}"))
    snippet = (await history.snippets("why was the cache removed?"))[0]
    assert fact in snippet
    assert snippet.startswith(("Sentence", "We"))
    assert snippet.endswith(".")


async def test_a_question_is_not_bent_to_a_word_that_was_never_said(history):
    await history.add("the cache is full", "the removal van")
    assert (await history.search("why was the cache removl?")).loosened is None


@pytest.mark.parametrize("query", ["lease seconds", "how long is the lease?"])
async def test_reads_of_a_file_that_changed_elsewhere_are_one_hit_on_any_page(history, query):
    def read(edits):
        lines = [*[f"import module{edits}"] * edits, *["pass"] * 60, "LEASE_SECONDS = 30", *["pass"] * 60]
        return output("\n".join(f"{number + 100}→{line}" for number, line in enumerate(lines)))

    await history.add(*map(read, range(10)), output("LEASE_SECONDS = 45"))
    assert sorted(hit.copies for hit in await history.pages(query, limit=1)) == [1, 10]


@pytest.mark.parametrize("seed", range(5))
async def test_every_snippet_is_verbatim_and_paging_shows_each_match_once(history, seed):
    chance = random.Random(seed)
    words = ["lease", "shard", "é", "日志。", "ok.", "why?", "\n", "\r\n", "x" * 400, *["word"] * 20]
    texts = [f"{n} " + " ".join(chance.choices(words, k=chance.choice([3, 40, 900]))) for n in range(40)]
    ids = await history.add(*(chance.choice([str, reply])(text) for text in texts))
    hits = await history.pages("when did the lease lapse?", limit=7)
    shown = [hit.found.id for hit in hits]
    assert len(shown) == len(set(shown))
    assert set(shown) >= {item for item, text in zip(ids, texts, strict=True) if "lease" in text}
    assert all(hit.snippet and hit.found.text[hit.offset :].startswith(hit.snippet) for hit in hits)


async def test_a_question_about_the_user_prefers_the_users_words(history):
    [asked] = await history.add("Indent with tabs in this repository, please.")
    *_, told = await history.add(*map(reply, FILLER), reply("Tabs it is: indent with tabs, and align tabs too."))
    assert (await history.ids("what was said about indenting and tabs?"))[0] == told
    assert (await history.ids("what did the user say about indenting and tabs?"))[0] == asked
