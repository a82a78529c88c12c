"""Rethread's index on each host, against PostgreSQL's own text search, on LoCoMo with an owner for each conversation.

source .ci/postgres; python -m benchmarks.postgres.search LOCOMO.json
"""

import asyncio
import json
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

import psycopg

from rethread.storage.records import NewItem
from rethread.storage.search.index import SearchIndex
from rethread.storage.search.query import Search
from rethread.storage.store import Store, open_store
from tests.postgres import running_postgres

from ..search.quality import locomo_turns

_TABLE = """CREATE TABLE turns (id bigint, owner text, words tsvector);
    CREATE INDEX ON turns USING gin (words); CREATE INDEX ON turns (owner)"""
_ANY_WORD = """SELECT id FROM turns, CAST(replace(plainto_tsquery('english', %s)::text, '&', '|') AS tsquery) AS query
    WHERE owner = %s AND words @@ query ORDER BY {} DESC LIMIT 10"""
_RANKINGS = ("ts_rank(words, query)", "ts_rank(words, query, 1)", "ts_rank_cd(words, query)")


async def add(store: Store, owner: str, messages: list[dict[str, str]]) -> list[int]:
    events = store.packer.prepare([NewItem(one["role"], "message", one["content"]) for one in messages])
    async with store.transaction():
        thread = await store.threads.ensure(owner, "main", mode="fed", client="", project="")
        return [item.id for item in await store.ingest.append(thread, events)]


async def main(samples: list[dict], store: Store, database: psycopg.Connection) -> None:
    index, questions, everything = SearchIndex(store), [], []
    database.execute(_TABLE)
    for sample in samples:
        owner, turns = sample["sample_id"], locomo_turns(sample["conversation"])
        id_of = dict(zip(turns, await add(store, owner, list(turns.values())), strict=True))
        rows = [(id_of[name], owner, message["content"]) for name, message in turns.items()]
        database.cursor().executemany("INSERT INTO turns VALUES (%s, %s, to_tsvector('english', %s))", rows)
        everything += turns.values()
        for asked in sample["qa"]:
            if asked["category"] <= 4 and (evidence := {id_of[one] for one in asked["evidence"] if one in id_of}):
                questions.append((owner, asked["question"], evidence))
    database.execute("ANALYZE")
    await index.update()
    shares, times = defaultdict(list), defaultdict(list)
    for owner, question, evidence in questions:
        for way in ("Rethread's index", *_RANKINGS):
            started = time.perf_counter()
            if way in _RANKINGS:
                found = [item_id for (item_id,) in database.execute(_ANY_WORD.format(way), (question, owner))]
            else:
                found = [
                    hit.found.id for hit in (await index.search(Search(text=question, owner=owner, limit=10))).hits
                ]
            times[way].append(1000 * (time.perf_counter() - started))
            shares[way].append(len(evidence.intersection(found)) / len(evidence))
    print(f"| {len(questions):,} questions | Evidence in the top 10 | Median, ms |\n|---|---|---|")
    for way in shares:
        print(f"| {way} | {mean(shares[way]):.3f} | {median(times[way]):.1f} |")
    for start in range(0, len(everything), 10):
        await add(store, "new here", everything[start : start + 10])
    started = time.perf_counter()
    results = await index.search(Search(text="painting", owner="new here"))
    seconds = time.perf_counter() - started
    print(f"\nFirst search of {len(everything):,} items on a new host: {seconds:.2f} s, {results.unindexed} unindexed.")


async def run(path: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running_postgres() as postgres,
        psycopg.connect(url := postgres.new_store(), autocommit=True) as database,
    ):
        async with open_store(Path(folder), url) as store:
            await main(json.loads(path.read_bytes()), store, database)


if __name__ == "__main__":
    asyncio.run(run(Path(sys.argv[1])))
