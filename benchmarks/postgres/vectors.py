"""The vectors on each host, against the same ones in pgvector, on LoCoMo with an owner for each conversation.

TEST_POSTGRES=FOLDER python -m benchmarks.postgres.vectors LOCOMO.json MODEL_FOLDER

It needs the `semantic` extra, and in FOLDER the programs of a PostgreSQL that has pgvector 0.8 or later.
Embedding the question is left out of the times, since each way would have to do it.
"""

import asyncio
import json
import sys
import tempfile
import time
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from statistics import mean, median
from threading import Event
from unittest.mock import patch

import psycopg

from rethread.storage.search.query import Search
from rethread.storage.semantic.embedder import Embedder
from rethread.storage.semantic.encoder import Encoder
from rethread.storage.semantic.model import DIMENSIONS
from rethread.storage.semantic.vectors import open_vectors
from rethread.storage.store import Store, open_store
from tests.postgres import running_postgres

from ..search.quality import locomo_turns
from ..semantic import copy_model
from .search import add

_TABLE = f"""CREATE EXTENSION vector; CREATE TABLE pieces (key bigint, owner text, vector halfvec({DIMENSIONS}));
    CREATE INDEX ON pieces (owner)"""
_NEAREST = "SELECT key FROM pieces WHERE owner = %s ORDER BY (vector <#> %s::halfvec) {} LIMIT 10"
_OURS, _EXACT = "On the host", "pgvector, exact"
_SCANS = {"pgvector, HNSW": "off", "pgvector, HNSW with an iterative scan": "strict_order"}
_QUESTIONS_EACH = 40
_COPIES = 10  # of all the conversations, for a large owner


def as_text(vector: bytes) -> str:
    return str(array("b", vector).tolist())


class Comparison:
    def __init__(self, store: Store, database: psycopg.Connection) -> None:
        self._store, self._database, self._embedder = store, database, Embedder(store.folder)
        self._encoder = self._embedder._encoder

    async def add(self, owner: str, messages: list[dict[str, str]]) -> None:
        await add(self._store, owner, messages)
        with self._store.changes.reading(owner) as changes:
            self._embedder.catch_up(changes, float("inf"), Event())
            with open_vectors(self._store.folder, changes) as vectors:
                rows = vectors.embedded(Search(text="", owner=owner))
        with self._database.cursor().copy("COPY pieces FROM STDIN") as copy:
            for key, _, joined in rows:
                for start in range(0, len(joined), DIMENSIONS):
                    copy.write_row((key, owner, as_text(joined[start : start + DIMENSIONS])))
        self._database.execute("ANALYZE pieces")

    def report(self, questions: Sequence[tuple[str, str]], ways: Sequence[str]) -> None:
        shares, times = defaultdict(list), defaultdict(list)
        for owner, question in questions:
            vector, found = as_text(self._encoder.vector(question)), {}
            for way in ways:
                # The planner would take no approximate index at this size, unless it may not sort.
                self._database.execute(f"SET enable_sort = {way not in _SCANS}; SET jit = off")
                self._database.execute(f"SET hnsw.iterative_scan = {_SCANS.get(way, 'off')}")
                started = time.perf_counter()
                found[way] = set(self._nearest(way, owner, question, vector))
                times[way].append(1000 * (time.perf_counter() - started))
            for way in ways:
                shares[way].append(len(found[way] & found[_EXACT]) / len(found[_EXACT]))
        [(pieces,)] = self._database.execute("SELECT count(*) FROM pieces")
        print(f"\n| {len(questions)} questions, {pieces:,} vectors | Of the 10 nearest | Median, ms |\n|---|---|---|")
        for way in ways:
            print(f"| {way} | {mean(shares[way]):.3f} | {median(times[way]):.1f} |")

    def _nearest(self, way: str, owner: str, question: str, vector: str) -> list[int]:
        if way != _OURS:
            sql = _NEAREST.format("+ 0" * (way == _EXACT))  # which no index can serve
            return [key for (key,) in self._database.execute(sql, (owner, vector), prepare=False)]
        with self._store.changes.reading(owner) as changes:
            pieces, _ = self._embedder.nearest(changes, Search(text=question, owner=owner), Event())
            return [piece.key for piece in islice(pieces, 10)]


async def main(samples: list[dict], store: Store, database: psycopg.Connection) -> None:
    database.execute(_TABLE)
    comparison, questions, everything = Comparison(store, database), [], []
    for sample in samples:
        everything += (turns := list(locomo_turns(sample["conversation"]).values()))
        await comparison.add(sample["sample_id"], turns)
        questions += [(sample["sample_id"], asked["question"]) for asked in sample["qa"][:_QUESTIONS_EACH]]
    database.execute("CREATE INDEX approximate ON pieces USING hnsw (vector halfvec_ip_ops)")
    comparison.report(questions, [_OURS, _EXACT, *_SCANS])
    database.execute("DROP INDEX approximate; TRUNCATE pieces")
    await comparison.add("large", everything * _COPIES)
    comparison.report([("large", question) for _, question in questions[:_QUESTIONS_EACH]], [_OURS, _EXACT])


async def run(locomo: Path, model: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        running_postgres(settings="") as postgres,
        psycopg.connect(url := postgres.new_store(), autocommit=True) as database,
        patch.object(Encoder, "vector", cache(Encoder.vector)),
    ):
        copy_model(model, Path(folder))
        async with open_store(Path(folder), url) as store:
            await main(json.loads(locomo.read_bytes()), store, database)


if __name__ == "__main__":
    asyncio.run(run(Path(sys.argv[1]), Path(sys.argv[2])))
