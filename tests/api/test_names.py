import pytest

from rethread.api.names import thread_by_prefix
from rethread.storage.errors import RethreadError


@pytest.fixture
async def threads(store):
    made = {}
    for owner, name in [("local", n) for n in ("ab", "abc1", "abc2", "d%e", "d%e/agent")] + [("ada", "zed")]:
        made[name] = await store.threads.ensure(owner, name, mode="fed", client="", project="")
    made["d%e/agent"].parent_id, made["d%e/agent"].relation = made["d%e"].id, "subagent"
    await store.threads.save(made["d%e/agent"])


@pytest.mark.parametrize(("prefix", "name"), [("ab", "ab"), ("abc2", "abc2"), ("d", "d%e"), ("d%e/", "d%e/agent")])
async def test_a_whole_name_or_an_unshared_start_finds_its_thread(store, threads, prefix, name):
    assert (await thread_by_prefix(store, prefix)).name == name


async def test_a_shared_start_is_refused_with_the_candidates(store, threads):
    with pytest.raises(RethreadError, match=r"(?s)2 threads.*abc1.*abc2"):
        await thread_by_prefix(store, "abc")


@pytest.mark.parametrize("prefix", ["z", "%", "_b"])
async def test_wildcards_and_other_owners_threads_match_nothing(store, threads, prefix):
    with pytest.raises(RethreadError, match="No thread"):
        await thread_by_prefix(store, prefix)


async def test_a_change_needs_the_whole_name_or_a_generated_one_as_lists_show_it(store, threads):
    generated = "0442a060-edc3-4307-bddb-11a2951fd1a1"
    await store.threads.ensure("local", generated, mode="fed", client="", project="")
    for given, name in (("ab", "ab"), ("0442a060", generated)):
        assert (await thread_by_prefix(store, given, exact=True)).name == name
    for given in ("d", "0442"):
        with pytest.raises(RethreadError, match="give its whole name"):
            await thread_by_prefix(store, given, exact=True)
