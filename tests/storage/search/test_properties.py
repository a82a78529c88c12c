import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rethread.storage.changes import Changes
from rethread.storage.records import NewItem
from rethread.storage.search import exact
from rethread.storage.search.schema import all_of
from rethread.storage.search.text.gaps import gaps
from rethread.storage.search.text.words import OVERLAP, fold, passages
from tests.storage.search.searching import History

PIECES = [
    *"  \n\t\r.-_\"'(\\*+#\0→🚀数据库서버ガéßİΣς½ﬁ\u0301\u00a0",
    "run",
    "Running",
    "ab",
    "C++",
    "x9",
    "e",
    "z" * 90,
]


def random_text(chance, pieces):
    return "".join(
        chance.choice(PIECES) if chance.random() < 0.9 else str(chance.randrange(999)) for _ in range(pieces)
    )


@given(st.text(), st.text())
def test_folding_a_text_is_folding_its_parts(left, right):
    assert fold(left + right) == fold(left) + fold(right)


@given(st.text(), st.text())
def test_the_gaps_of_a_text_are_those_of_its_parts(left, right):
    assert gaps(left + right) == gaps(left) + gaps(right)


@given(st.integers(), st.sampled_from(["", " ", "\n"]))
@settings(max_examples=30)
def test_every_short_stretch_lies_whole_in_a_passage(seed, separator):
    chance = random.Random(seed)
    text = separator.join("x" * chance.randrange(400) for _ in range(chance.randrange(60)))
    covered = 0
    for start, passage in passages(text):
        assert text[start:].startswith(passage)
        assert start <= max(covered - OVERLAP, 0)
        covered = start + len(passage)
    assert covered == len(text)


@pytest.mark.parametrize(("seed", "misses"), [(0, 100), (1, 1), (2, 1)])
async def test_exact_search_agrees_with_a_plain_scan_as_the_store_grows(store, seed, misses, monkeypatch):
    monkeypatch.setattr(exact, "_MISSES", misses)  # a small store would never need the narrower queries
    history, chance, texts = History(store), random.Random(seed), {}
    for _ in range(3):
        new = [random_text(chance, chance.choice([3, 20, 20, 1500])) for _ in range(60)]
        texts |= zip(await history.add(*new), new, strict=True)
        for _ in range(50):
            text = chance.choice(new)
            start = chance.choice([chance.randrange(len(text)), *(max(at - 2, 0) for at, _ in passages(text))])
            literal = text[start : start + chance.choice([1, 2, 4, 8, 30, 300])]
            hits = await history.pages(literal, exact=True, limit=100)
            assert [hit.found.id for hit in hits] == [key for key, text in texts.items() if literal in text], literal
            assert all(literal[:100] in hit.snippet for hit in hits)


async def test_every_narrowing_keeps_the_text_that_holds_the_literal(store, monkeypatch):
    history, chance = History(store), random.Random(0)
    texts = [random_text(chance, 30) for _ in range(100)]
    ids = await history.add(*texts)
    every = exact._ever_narrower
    monkeypatch.setattr(exact, "_ever_narrower", lambda literal, scope: iter([all_of(*every(literal, scope))]))
    for item_id, text in zip(ids * 3, texts * 3, strict=True):
        literal = text[chance.randrange(len(text)) :][: chance.choice([3, 8, 20, 100])]
        assert item_id in await history.ids(literal, exact=True, limit=100), literal


@pytest.mark.parametrize("literal", ["=>{", "on\\{", "tHe", "end.  The", "→→", "é"])
async def test_exact_search_reads_few_texts_that_only_share_its_letters(store, literal, monkeypatch):
    history, read, text_of = History(store), [], Changes.text
    *_, expected = await history.add(*["On the end. The → e {, and = >"] * 300, f"so {literal} it is")
    await history.search(" a ", exact=True)
    monkeypatch.setattr(Changes, "text", lambda changes, record: read.append(record) or text_of(changes, record))
    assert await history.ids(literal, exact=True) == [expected]
    assert len(read) <= exact._MISSES + 1


async def test_no_query_is_an_error_and_every_snippet_is_verbatim(store):
    history, chance = History(store), random.Random(0)
    await history.add(*(random_text(chance, chance.choice([5, 900])) for _ in range(30)))
    hits = []
    for _ in range(200):
        query = random_text(chance, chance.choice([1, 2, 5, 100])) + chance.choice('a"\ud83d')
        hits += (await history.search(query, recent_first=chance.random() < 0.3)).hits
    assert hits
    assert all(hit.snippet and hit.found.text[hit.offset :].startswith(hit.snippet) for hit in hits)


@pytest.mark.parametrize("order", ["exact", "recent_first", "ranked"])
async def test_paging_through_two_parts_shows_each_match_once_and_in_order(store, order):
    history, chance, places = History(store), random.Random(0), []
    for batch in range(8):  # with more matches than are fetched at once, and many at one time
        texts = [f"{chance.choice(['heron', 'heron', 'egret'])} n{batch}x{number}" for number in range(80)]
        items = [NewItem("user", "message", text, at=float(chance.randrange(1, 20))) for text in texts]
        ids = await history.add(*items, owner=("local", "team:")[batch % 2])
        places += [(item.at, item_id) for item, item_id in zip(items, ids, strict=True) if "heron" in item.text]
    threads = [(await history.thread(owner=owner)).id for owner in ("local", "team:")]
    await history.index.update()
    options = {} if order == "ranked" else {order: True}
    hits = await history.pages("heron", teams=["team:"], thread_ids=threads, limit=37, **options)
    shown = [(hit.found.at, hit.found.id) for hit in hits]
    assert (shown if options else sorted(shown)) == sorted(places, reverse=order == "recent_first")
