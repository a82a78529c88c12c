"""Questions that an agent might ask about a line it half remembers, made from any stored text."""

import random
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from rethread.storage.changes import START, LogReaders
from rethread.storage.database.readers import SqliteReaders
from rethread.storage.records import Item

_LINE_LENGTHS = range(66, 250)
_EXPECTED_CHARACTERS = 14
_MOST_REPEATS = 5  # text that is everywhere would be found by luck
_WORD = re.compile(r"[A-Za-z]{4,}")


def stored_items(store: Path, sample: int | None = None) -> list[Item]:
    with closing(SqliteReaders(store / "rethread.db")) as readers, LogReaders(readers).reading() as changes:
        ids = range(1, max(change.last_id for change in changes.after(START, ["items"])) + 1)
        return changes.items(random.Random(0).sample(ids, sample) if sample else ids)


def make_needles(items: Iterable[Item], count: int, seed: int) -> list[dict[str, str]]:
    """Each has a `query` from the start of a line, and `expect`s the characters that follow."""
    chance = random.Random(seed)
    texts = [(item, item.text) for item in items if item.kind in ("message", "call", "result")]
    everything = "\n".join(text for _, text in texts)
    lines: dict[str, Counter[str]] = {}
    for item, text in texts:
        kind = item.role if item.kind == "message" else item.kind
        stripped = (line.strip() for line in text.splitlines())
        lines.setdefault(kind, Counter()).update(line for line in stripped if len(line) in _LINE_LENGTHS)
    queues = [chance.sample(list(found), len(found)) for found in lines.values()]
    needles: list[dict[str, str]] = []
    while len(needles) < count and any(queues):
        for line in (queue.pop() for queue in queues if queue):
            pieces = list(re.finditer(r"\S+", line))
            if len(pieces) < 9:
                continue
            first = chance.randint(0, 2)
            rest = first + chance.randint(4, 6)
            fragment = line[pieces[first].start() : pieces[rest - 1].end()]
            expect = line[pieces[rest].start() :][:_EXPECTED_CHARACTERS]
            words = sorted({word.lower() for word in _WORD.findall(line[: pieces[rest].start()])})
            if len(words) >= 3 and len(expect) == _EXPECTED_CHARACTERS and everything.count(expect) <= _MOST_REPEATS:
                query = chance.choice([fragment, " ".join(chance.sample(words, 3))])
                needles.append({"query": query, "expect": expect})
    return needles[:count]
