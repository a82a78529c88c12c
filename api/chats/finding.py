"""Which earlier chat the user means."""

import time
from collections import defaultdict

from msgspec import Struct

from ...compaction.ledger.words import has_all, is_filler, stems, words_of
from ...storage.records import Thread
from ...storage.search.query import Search
from ...storage.search.text.words import fold
from ...storage.threads import unnumbered
from ..calls.access import Access
from .chains import Chats

_NO_SUBJECT = (
    "latest last recent most earlier previous yesterday chat conversation thread continue where left off about "
    "what were was did"
)
_MOST_WORDS = 8
_HITS_FOR_A_WORD = 200
# The latest chat is the likely one if the next is this many times as old, and older by a sitting too.
_TIMES_AS_OLD = 3
_SITTING_SECONDS = 3600
_UNCLEAR = "it is unclear which is meant"


class Candidates(Struct, frozen=True):
    threads: list[Thread]  # likeliest first
    doubt: str = ""  # why the first may not be meant


async def find_chat(access: Access, chats: Chats, choices: list[Thread], subject: str) -> Candidates:
    """Among `choices`, which are latest first. Words that name no subject, such as `latest`, go by time."""
    words = _subject_words(subject)
    if not words:
        return Candidates(choices, "" if _stands_out_in_time(choices) else _UNCLEAR)
    holding, is_complete = await _words_held(access, chats, words)
    titled = {one.id: {word for word in words if has_all(one.title or "", stems(word))} for one in choices}

    def fit(thread: Thread) -> tuple[bool, int, int]:
        titles = (thread.title or "", unnumbered(thread.title or ""))
        is_named = any(fold(title).split() == fold(subject).split() for title in titles)
        return is_named, len(holding[thread.id] | titled[thread.id]), len(titled[thread.id])

    if not is_complete:
        return Candidates(sorted(choices, key=fit, reverse=True), "some chats are not indexed yet")
    matching = sorted((one for one in choices if fit(one)[1]), key=fit, reverse=True)
    if not matching:
        return Candidates(choices, "no chat has those words")
    best = fit(matching[0])
    is_alone = len(matching) == 1 or fit(matching[1]) < best
    is_clear = is_alone and (2 * best[1] > len(words) or 2 * best[2] >= len(words))
    return Candidates(matching, "" if is_clear else _UNCLEAR)


def _subject_words(subject: str) -> list[str]:
    words = dict.fromkeys(fold(subject).split())
    vague = stems(_NO_SUBJECT)
    telling = (word for word in words if any(not is_filler(one) and one not in vague for one in words_of(word)))
    return list(telling)[:_MOST_WORDS]


def _stands_out_in_time(choices: list[Thread]) -> bool:
    ages = [time.time() - thread.updated_at for thread in choices[:2]]
    return len(ages) == 1 or (len(ages) == 2 and ages[1] > _TIMES_AS_OLD * ages[0] + _SITTING_SECONDS)


async def _words_held(access: Access, chats: Chats, words: list[str]) -> tuple[dict[int, set[str]], bool]:
    """For each chain's latest chat, the words in any of the chain's notes and titles; and whether all were searched."""
    held: dict[int, set[str]] = defaultdict(set)
    is_complete = True
    for word in words if chats.threads else ():
        search = Search(text=word, owner=access.owner, thread_ids=list(chats.threads), limit=_HITS_FOR_A_WORD)
        results = await access.search(search)
        is_complete &= not results.unindexed
        holders = [] if results.loosened else [chats.threads[hit.found.thread_id] for hit in results.hits]
        holders += [one for one in chats.threads.values() if word in fold(one.title or "").split()]
        for thread in holders:
            held[chats.latest_of(thread).id].add(word)
    return held, is_complete
