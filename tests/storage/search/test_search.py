import pytest

from rethread.storage.errors import RethreadError
from rethread.storage.records import Compaction, NewItem
from rethread.storage.search.index import MAX_QUERY_CHARACTERS
from tests.storage.search.searching import History

MODES = [{}, {"recent_first": True}, {"exact": True}, {"exact": True, "recent_first": True}]
FILLER = [f"Routine entry {n}, with little in it." for n in range(12)]


@pytest.fixture
def history(store):
    return History(store)


def said(text, **fields):
    return NewItem("user", "message", text, **fields)


async def test_an_empty_store_has_no_match_and_nothing_pending(history):
    results = await history.search("anything")
    assert (results.hits, results.more, results.unindexed) == ([], False, 0)


async def test_a_phrase_beats_near_words_which_beat_scattered_ones(history):
    scattered, near, phrase = await history.add(
        "retry " + "and so on " * 30 + "budget", "the budget for each retry", "we spent the retry budget by noon"
    )
    assert await history.ids("retry budget") == [phrase, near, scattered]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("migrating", "We migrated on Friday."),
        ("libraries", "One library is pinned."),
        ("buy", "She bought a kayak."),
        ("to be or not", "To be, or not."),
        ("max_retry_count", "Set MAX_RETRY_COUNT first."),
        ("retry count", "Set max_retry_count first."),
        ("getUserName", "def get_user_name():"),
        ("get_user_name", "await getUserName()"),
        ("src/net/pool.rs", "error in /home/ana/src/net/pool.rs:41"),
        ("cafe zurich", "Le Café à Zürich"),
        ("café", "un cafe\u0301 noir"),
        ("STRASSE", "die Straße"),
        ("ｐｏｒｔ", "the port is open"),
        ("库", "我们迁移数据库吧"),
        ("数据", "我们迁移数据库吧"),
        ("迁移数据", "我们迁移数据库吧"),
        ("redis", "改用Redis缓存"),
        ("データ", "新しいデータベースを使う"),
        ("서버", "서버가 멈췄습니다"),
        ('"', 'He said "no'),
        ("->", "fn main() -> Result"),
        ("🚀", "shipped 🚀"),
        ('title:(a AND "b', "title a b"),
    ],
)
async def test_text_is_found_as_people_type_it(history, query, text):
    await history.add(*FILLER, text)
    results = await history.search(query)
    assert (results.hits[0].snippet, results.loosened) == (text, None)


@pytest.mark.parametrize(
    ("query", "wanted", "rival"),
    [
        ("pve-01", "reboot pve-01 tonight after the backup ends", "pve-02 01"),
        ("rm -rf", "never run rm -rf on the mounted share", "rf rm"),
        ("C++", "the parser is written in C++ these days", "plan c"),
        ("C# tests", "the tests for all of our C# code", "c tests"),
    ],
)
async def test_code_beats_many_items_with_its_loose_parts(history, query, wanted, rival):
    await history.add(*(f"{rival} {n}" for n in range(40)), wanted)
    assert (await history.snippets(query))[0] == wanted


async def test_chinese_characters_match_only_side_by_side(history):
    together, _ = await history.add("迁移数据", "数一数收据")
    assert await history.ids("数据") == [together]


@pytest.mark.parametrize(
    ("query", "meant"),
    [
        ("kuberntes", "kubernetes"),
        ("kuberentes deploy", "kubernetes"),
        ("kube", "kubernetes"),
        ("9fceb02", "9fceb02d0ae598e9"),
        ("d0ae598", "9fceb02d0ae598e9"),
    ],
)
async def test_a_word_that_matches_nothing_is_guessed_at_and_the_results_say_so(history, query, meant):
    *_, wanted = await history.add(*FILLER, "deploy 9fceb02d0ae598e9 to Kubernetes")
    results = await history.search(query)
    assert results.hits[0].found.id == wanted
    assert f'"{meant}"' in results.loosened


async def test_a_word_that_matches_is_not_loosened_and_a_number_is_never_corrected(history):
    cart, _, _ = await history.add("the cart", "the card cartridge", "port 8081")
    assert await history.ids("cart") == [cart]
    assert await history.ids("8080") == []


async def test_the_snippet_is_the_best_stretch_deep_in_a_long_item(history):
    lines = [f"→ línea {n}: 日志 lease renewed" for n in range(20_000)]
    lines[17_000] = "the lease for shard nine expired at 04:12"
    text = "\n".join(lines)
    await history.add(text)
    [hit] = (await history.search("expired shard lease")).hits
    assert lines[17_000] in hit.snippet
    assert text[hit.offset :].startswith(hit.snippet)


async def test_an_answer_gains_from_the_question_before_it(history):
    *_, answer = await history.add("Which port does staging use?", "The port is 7001.")
    *_, stray = await history.add(*FILLER, "The port is 22.")
    assert (await history.ids("staging port"))[1:] == [answer, stray]


async def test_a_word_counts_by_how_rare_it_is_in_the_thread_searched(history):
    *_, wanted = await history.add(*(f"{text} Ferrite." for text in FILLER), "It was the cache.")
    await history.add(*(f"cache {n}" for n in range(300)), name="other")
    main = await history.thread()
    assert (await history.ids("ferrite cache slowness", thread_ids=[main.id]))[0] == wanted


async def test_one_talkative_thread_leaves_room_for_another(history):
    await history.add(*(f"the invoice, take {n}" for n in range(30)))
    [other] = await history.add("the invoice came on time", name="other")
    assert other in await history.ids("invoice")


async def test_identical_hits_fold_into_the_first_with_a_count_but_exact_lists_each(history):
    ids = await history.add(*["disk quota exceeded"] * 3, "the quota was raised, and the disk is fine now")
    hits = await history.pages("disk quota", limit=1)
    assert [(hit.found.id, hit.copies) for hit in hits] == [(ids[0], 3), (ids[3], 1)]
    assert await history.ids("disk quota", exact=True) == ids[:3]


async def test_a_flood_of_copies_hides_no_other_hit(history):
    *_, other = await history.add(*["timeout"] * 1500, "one timeout was of another kind")
    hits = (await history.search("timeout")).hits
    assert [(hit.found.id, hit.copies) for hit in hits] == [(1, 1500), (other, 1)]


@pytest.mark.parametrize("mode", MODES)
async def test_an_echo_never_comes_before_an_original(history, mode):
    early, original, late = await history.add(
        said("vault key", from_rethread=True, at=1),
        said("the vault key is in the safe", at=2),
        said("vault key", from_rethread=True, at=3),
    )
    ids = [hit.found.id for hit in await history.pages("vault key", limit=1, **mode)]
    assert ids[0] == original
    assert set(ids[1:]) == ({early, late} if mode.get("exact") else set())


@pytest.mark.parametrize("mode", MODES)
async def test_each_filter_keeps_only_what_it_names(history, mode):
    first, call, result = await history.add(
        said("token one", at=100),
        Compaction(),
        NewItem("assistant", "call", arguments={"q": "token two"}, tool="mcp__docs__Search", call_id="a", at=200),
        NewItem("tool", "result", "token three", call_id="a", at=300),
    )
    [elsewhere] = await history.add(said("token four", at=400), name="other")
    other = await history.thread("other")
    for filters, expected in [
        ({"role": "user"}, {first, elsewhere}),
        ({"tool": "search"}, {call, result}),
        ({"tool": "MCP__docs__search", "role": "tool"}, {result}),
        ({"tool": "docs"}, set()),
        ({"window": 2}, {call, result}),
        ({"since": 200, "until": 300}, {call, result}),
        ({"thread_ids": [other.id]}, {elsewhere}),
        ({"thread_ids": [other.id, 99]}, {elsewhere}),
        ({"thread_ids": []}, set()),
    ]:
        assert set(await history.ids("token", **filters, **mode)) == expected, filters


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("query", ["zeppelin", "zeppelni", "zepp", "ppeli", "!"])
async def test_nothing_of_another_owner_shows_even_as_a_guess(history, query, mode):
    await history.add("zeppelin!", owner="local extra")
    await history.add("something else")
    theirs = await history.thread(owner="local extra")
    for thread_ids in (None, [theirs.id]):
        results = await history.search(query, thread_ids=thread_ids, **mode)
        assert (results.hits, results.loosened) == ([], None)


@pytest.mark.parametrize("mode", MODES)
async def test_only_the_current_version_of_a_note_is_found(history, mode):
    await history.add("postgres was mentioned")
    await history.note("plan.md", "use mysql")
    assert await history.snippets("mysql", **mode) == ["use mysql"]
    await history.note("plan.md", "use post")
    await history.note("plan.md", "gres", append=True)
    assert await history.snippets("mysql", **mode) == []
    assert await history.snippets("postgres", role="note", **mode) == ["use postgres"]


async def test_recent_first_goes_by_time_and_wants_every_word_if_anything_has_them(history):
    new, old, partial = await history.add(
        said("cache flushed", at=30), said("flush cache", at=10), said("cache", at=50)
    )
    assert await history.ids("flush cache", recent_first=True) == [new, old]
    assert await history.ids("cache xylophone", recent_first=True) == [partial, new, old]


@pytest.mark.parametrize("mode", MODES)
async def test_paging_shows_each_hit_once_while_new_items_arrive(history, mode):
    ids = await history.add(*(said(f"build step {n} {'and more ' * (n % 7)}", at=n // 80) for n in range(170)))

    async def add_more():
        await history.add(said("build step", at=1), "step " * 50, "build")

    hits = await history.pages("build step", add_more, limit=23, **mode)
    assert sorted(hit.found.id for hit in hits) == ids


async def test_ranked_paging_that_goes_too_deep_says_what_to_use(history):
    await history.add(*(f"row {n}" for n in range(700)))
    with pytest.raises(RethreadError, match="`recent_first` or `exact`"):
        await history.pages("row", limit=200)


async def test_a_cursor_of_another_search_or_a_mangled_one_is_refused(history):
    await history.add("alpha beta")
    [hit] = (await history.search("alpha")).hits
    for text, cursor in [("beta", hit.cursor), ("alpha", hit.cursor[:-2]), ("alpha", "é?"), ("alpha", "")]:
        with pytest.raises(RethreadError, match="leave out `cursor`"):
            await history.search(text, cursor=cursor)


@pytest.mark.parametrize("query", ["", "  ", "a" * (MAX_QUERY_CHARACTERS + 1)])
async def test_an_empty_or_overlong_query_is_refused(history, query):
    with pytest.raises(RethreadError, match="The query"):
        await history.search(query)
