"""The benchmark of three servers behind the nginx of examples/cluster, at a small size, and its checks."""

import pytest

from benchmarks.postgres.cluster.faults import Write, audit, run_load
from benchmarks.postgres.cluster.filling import Layout, differences_from_written
from benchmarks.postgres.cluster.hosts import NGINX
from tests.storage.search.searching import History


@pytest.mark.usefixtures("url")
async def test_the_quickly_made_store_is_the_one_that_rethread_would_write(postgres, tmp_path):
    assert await differences_from_written(postgres, tmp_path) == []


@pytest.mark.skipif(not NGINX, reason="needs nginx")
async def test_behind_nginx_a_killed_server_and_a_crashed_database_lose_nothing(postgres, store, url, tmp_path):
    layout = Layout(owners=4, items_each=0)
    tokens = {owner: (await store.tokens.create(owner, ""))[1] for owner in map(layout.name, range(layout.owners))}
    load = await run_load(postgres, url, layout, tokens, [tmp_path / name for name in "abc"], seconds=2)
    assert load.faults + audit(postgres, url, load.writes, 0) == {}
    assert load.answers["told to try again"]
    assert any(write.outcome == "acknowledged" for write in load.writes.values())


async def test_the_audit_notices_each_kind_of_fault(postgres, store, url):
    ids = await History(store).add("fine", "twice", "twice", "refused", "strayed", owner="ada")
    [unlogged] = await History(store).add("unlogged", owner="ada")
    postgres.run(f"DELETE FROM changes WHERE first_id = {unlogged}", url)
    writes = {
        "fine": Write("ada", "acknowledged", ids[0]),
        "twice": Write("ada", "unknown"),
        "refused": Write("ada", "refused"),
        "strayed": Write("bob", "acknowledged", ids[4]),
        "unlogged": Write("ada", "acknowledged", unlogged),
        "lost": Write("ada", "acknowledged", unlogged + 1),
        "never arrived": Write("ada", "unknown"),
    }
    assert list(audit(postgres, url, writes, 0).values()) == [1] * 5
