"""How much of what an agent went on to need is in its new window, by what that window holds.

    python -m benchmarks.recovery TRANSCRIPTS [--half tuning|held-out] [--vocabulary FOLDER]

This measures what reaches the model, not what a model does with it.

Real transcripts are cut at each of their compactions and before every 20th tool call. No note is written.
Needed is each file name, identifier and shell command in the next 20 calls that also stood before the cut.
Every window gets 4,000 bytes. The search is one default `search_history` call, the same for every window,
for the latest words that the assistant and the user wrote before the cut.

The calls after a real compaction were made by a model that had the client's summary, which favours that
summary; those after a regular cut, by one that still had everything. Codex encrypts its summaries.
The hint's weights were tuned on every second transcript, and the others are reported apart.
"""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from statistics import mean

import click
from msgspec import Struct

from rethread.api.hints import hint_facts
from rethread.api.summarising import latest_turns
from rethread.compaction.digest import build_digest
from rethread.compaction.hint import HINT_BYTES
from rethread.compaction.text import byte_length, head_bytes, tail_bytes
from rethread.compaction.tokens import TokenCounter
from rethread.storage.bodies import show_arguments
from rethread.storage.records import Compaction, Event, NewItem, Usage

from .cues import share
from .recovery_scoring import KINDS, Facts, Scorer, found_in, needed, text_of
from .replay import Replay, Transcript, real_transcripts, scratch_service

CALLS_AHEAD = 20
HALVES = ("tuning", "held-out")
HINT, WHOLE_SUMMARY = "Rethread's hint", "the client's summary, whole"

_QUERY_WORDS = 8


class Cut(Struct):
    client: str
    half: str
    is_real: bool
    tokens_before: int | None  # by the client's own count
    needed: Facts
    windows: dict[str, str]
    search: str


async def cuts_of(transcript: Transcript, half: str) -> AsyncIterator[Cut]:
    events = transcript.events
    calls = {at: event for at, event in enumerate(events) if isinstance(event, NewItem) and event.kind == "call"}
    scorer = Scorer(show_arguments(call.arguments) for call in calls.values())
    facts = {at: scorer.facts_in(event) for at, event in enumerate(events) if _is_seen(event)}
    real = {at for at, event in enumerate(events) if isinstance(event, Compaction)}
    before: Facts = {kind: set() for kind in KINDS}
    done = 0
    async with scratch_service() as service:
        replay = Replay(service, transcript)
        for cut in sorted({*real, *list(calls)[CALLS_AHEAD::CALLS_AHEAD]}):
            await replay.store(events[done:cut])
            for kind in KINDS:
                before[kind].update(*(facts[at][kind] for at in range(done, cut) if at in facts))
            done = cut
            past = [event for event in events[:cut] if _is_seen(event)]
            windows = await _windows(replay, past)
            if cut in real and (summary := _summary_after(events[cut + 1 :])):
                windows |= {"the client's summary, cut": head_bytes(summary, HINT_BYTES), WHOLE_SUMMARY: summary}
            await service.index.update(60)
            query = _query(past)
            search = await replay.run("search_history", query=query) if query else ""
            wanted = needed([facts[at] for at in calls if at >= cut][:CALLS_AHEAD], before)
            yield Cut(transcript.client, half, cut in real, _last_total(events[:cut]), wanted, windows, search)


def _is_seen(event: Event) -> bool:
    """Thinking is left out: a client does not show it to the model again."""
    return isinstance(event, NewItem) and event.kind != "thinking"


async def _windows(replay: Replay, past: Sequence[NewItem]) -> dict[str, str]:
    call = replay.call()
    await call.resolve()
    facts = await hint_facts(call)
    return {
        HINT: await replay.run("thread_hint"),
        "Rethread's digest": build_digest(await latest_turns(call, facts.thread), facts, HINT_BYTES),
        "the latest text": tail_bytes("\n".join(map(text_of, past[-200:])), HINT_BYTES),
        "user messages alone": tail_bytes("\n".join(item.text for item in past if item.role == "user"), HINT_BYTES),
    }


def _summary_after(events: Sequence[Event]) -> str:
    return next((event.text for event in events[:5] if isinstance(event, NewItem) and event.kind == "summary"), "")


def _last_total(events: Sequence[Event]) -> int | None:
    return next((event.tokens for event in reversed(events) if isinstance(event, Usage) and event.tokens), None)


def _query(past: Sequence[NewItem]) -> str:
    """The longest plain words of the last two messages. It knows nothing of what follows the cut."""
    latest = [item.text[-400:] for item in past if item.kind == "message" and item.text.strip()][-2:]
    words = dict.fromkeys(re.findall(r"\b[a-z]{4,}\b", " ".join(latest).lower()))
    return " ".join(sorted(words, key=len, reverse=True)[:_QUERY_WORDS])


def _share_found(cuts: Sequence[Cut], window: str, kind: str, *, searched: bool = False) -> tuple[int, int]:
    texts = (cut.windows[window] + f"\n{cut.search}" * searched for cut in cuts)
    found = sum(found_in(text, {kind: cut.needed[kind]})[kind] for cut, text in zip(cuts, texts, strict=True))
    return found, sum(len(cut.needed[kind]) for cut in cuts)


def comparison(title: str, cuts: Sequence[Cut], counter: TokenCounter) -> Iterator[str]:
    if not cuts:
        return
    before = mean([cut.tokens_before for cut in cuts if cut.tokens_before] or [0])
    counts = Counter({kind: sum(len(cut.needed[kind]) for cut in cuts) for kind in KINDS})
    wanted = ", ".join(f"{count:,} {kind}" for kind, count in counts.items())
    yield f"\n**{title}**: {len(cuts)} cuts, with a mean of {before:,.0f} tokens before. Needed: {wanted}."
    yield "Each cell gives the window alone, then with one search.\n"
    yield f"| New window | Bytes | Tokens | {' | '.join(kind.capitalize() for kind in KINDS)} |\n{'|---' * 6}|"
    searched = mean(counter.count(cut.search) for cut in cuts)
    for window in [name for name in cuts[0].windows if all(name in cut.windows for cut in cuts)]:
        texts = [cut.windows[window] for cut in cuts]
        tokens = mean(map(counter.count, texts))
        cells = [f"{mean(map(byte_length, texts)):,.0f}", f"{tokens:,.0f} → {tokens + searched:,.0f}"]
        for kind in KINDS:
            shares = (_share_found(cuts, window, kind, searched=also) for also in (False, True))
            cells.append(" → ".join(f"{found / whole:.0%}" if whole else "-" for found, whole in shares))
        yield f"| {window} | {' | '.join(cells)} |"


def by_half(cuts: Sequence[Cut]) -> Iterator[str]:
    yield "\n**Needed file names in the hint**\n"
    yield (
        "| Transcripts | At real compactions | At regular cuts | Claude Code | Codex | All cuts |\n" + "|---" * 6 + "|"
    )
    for half in dict.fromkeys(cut.half for cut in cuts):
        own = [cut for cut in cuts if cut.half == half]
        groups = [[cut for cut in own if cut.is_real == is_real] for is_real in (True, False)]
        groups += [[cut for cut in own if cut.client == client] for client in ("claude-code", "codex")]
        yield f"| {half} | {' | '.join(share(*_share_found(group, HINT, KINDS[0])) for group in [*groups, own])} |"


async def all_cuts(folder: Path, only: str | None) -> list[Cut]:
    halves = [(transcript, HALVES[number % 2]) for number, transcript in enumerate(real_transcripts(folder))]
    return [cut for transcript, half in halves if only in (None, half) async for cut in cuts_of(transcript, half)]


@click.command(help=__doc__)
@click.argument("transcripts", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--half", type=click.Choice(HALVES), help="Only these transcripts. Never tune on the held-out ones.")
@click.option("--vocabulary", type=click.Path(path_type=Path), default=".", help="A folder with tiktoken's vocabulary.")
def main(transcripts: Path, half: str | None, vocabulary: Path) -> None:
    cuts, counter = asyncio.run(all_cuts(transcripts, half)), TokenCounter(vocabulary)
    print(f"This measures what reaches the model, not what a model does with it. Tokens: {counter.method}.")
    groups = {
        "Real compactions with a readable summary": [cut for cut in cuts if WHOLE_SUMMARY in cut.windows],
        "Real compactions without one": [cut for cut in cuts if cut.is_real and WHOLE_SUMMARY not in cut.windows],
        "Regular cuts": [cut for cut in cuts if not cut.is_real],
    }
    for title, group in groups.items():
        print(*comparison(title, group, counter), sep="\n")
    print(*by_half(cuts), sep="\n")


if __name__ == "__main__":
    main()
