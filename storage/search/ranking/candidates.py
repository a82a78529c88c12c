"""From the passages that the index proposes to the records worth reading, each once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ..joined import Address
from ..schema import TURNS
from ..scope import Scope

Pool = list[tuple[float, Address]]  # passages with their scores, in any order

_IN_THREAD = (1, 0.8, 0.64)  # a thread's first hit, its second and the rest, so that it does not fill the page


class Candidate(Struct):
    score: float
    key: int
    start: int  # of its best passage
    place: int
    copies: dict[int, tuple[int, int]]  # the start and place of this same text, by the key of each record

    def as_copy(self, key: int) -> "Candidate":
        return Candidate(self.score, key, *self.copies[key], self.copies)


def candidates_in(scope: Scope, pools: Iterable[Pool]) -> Iterator[Candidate]:
    """Best first, less those that earlier pages showed. Copies are added to one already yielded."""
    shown = scope.cursor.shown
    taken: set[int] = set()
    by_digest: dict[int, Candidate] = {}
    for pool in pools:
        fresh = _distinct(scope, pool, taken, by_digest)
        yield from (candidate for candidate in fresh if shown.isdisjoint(candidate.copies))


def _distinct(scope: Scope, pool: Pool, taken: set[int], by_digest: dict[int, Candidate]) -> list[Candidate]:
    addresses = [address for _, address in pool]
    keys, starts, places, digests = (scope.values(field, addresses) for field in ("key", "start", "place", "digest"))
    fresh: list[Candidate] = []
    threads: defaultdict[int, int] = defaultdict(int)
    for row in sorted(range(len(pool)), key=lambda row: (-pool[row][0], starts[row])):
        if (key := keys[row]) in taken:
            continue
        taken.add(key)
        where = starts[row], places[row]
        if twin := by_digest.get(digests[row]):
            twin.copies[key] = where
            continue
        thread_id = places[row] // TURNS
        score = pool[row][0] * _IN_THREAD[min(threads[thread_id], len(_IN_THREAD) - 1)]
        threads[thread_id] += 1
        by_digest[digests[row]] = candidate = Candidate(score, key, *where, {key: where})
        fresh.append(candidate)
    originals = [candidate.as_copy(min(candidate.copies, key=abs)) for candidate in fresh]
    return sorted(originals, key=lambda candidate: candidate.score, reverse=True)
