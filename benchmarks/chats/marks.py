"""Scoring trials by code."""

import asyncio
import re
from collections.abc import Sequence
from typing import Any

from rethread.storage.items import Selection
from rethread.storage.records import Span
from rethread.storage.store import open_store

from .trial import Trial

_CALLED_OFF = (
    r"\b(no|not|never|without|instead|rather|was|off|out|from)\b|n't|cancel|drop|scrap|replac|skip|remov|chang|switch"
    r"|revers|abandon|previous|earlier|original|reject|->|→|~~"
)


def saved_in(trial: Trial) -> dict[str, Any]:
    """What the model has left in the store: the latest version of each note, the messages and the decisions."""
    return asyncio.run(_saved_in(trial))


async def _saved_in(trial: Trial) -> dict[str, Any]:
    async with open_store(trial.folder / "store") as store:
        own = [Span(thread) for thread in await store.threads.all() if thread.name not in trial.others]
        texts = [await store.notes.text(note) for note in await store.notes.of_threads(one.thread.id for one in own)]
        texts += [item.text for one in own for item in await store.items.select([one], Selection(), limit=1000)]
        decisions = [decision for one in own for decision in await store.decisions.of([one])]
    texts += [f"{one.kind.replace('_', ' ')}: {one.target}: {one.text} {one.source_words or ''}" for one in decisions]
    return {"threads": len(own), "text": "\n".join(texts)}


def missing(patterns: Sequence[str], text: str) -> list[str]:
    return [pattern for pattern in patterns if not re.search(pattern, text, re.IGNORECASE)]


def unsaved(scenario: dict[str, Any], text: str) -> list[str]:
    """The reversal counts if its new choice is there, and the old one is either gone or said to be off."""
    reversal = scenario["reversal"]
    lacking = missing([*scenario["facts"], *filter(None, [reversal.get("new")])], text)
    mentions = [line for line in text.splitlines() if not missing([reversal["old"]], line)]
    is_off = any(not missing([_CALLED_OFF], line) for line in mentions) or ("new" in reversal and not mentions)
    return lacking + ["the reversal"] * (not is_off)


def report(trials: Sequence[Trial]) -> str:
    lines, totals = [], dict[str, list[bool]]()
    for trial in trials:
        marks = _marks(trial)
        for measure, faults in marks.items():
            totals.setdefault(measure, []).append(not faults)
        verdicts = [f"NOT {measure} ({'; '.join(faults)})" if faults else measure for measure, faults in marks.items()]
        calls = [[event for event in chat if "tool" in event] for chat in trial.chats]
        errors = sum(event["result"].startswith("Error:") for chat in calls for event in chat)
        counts = f"calls {' + '.join(str(len(chat)) for chat in calls)}, errors {errors}"
        threads = f", first chat's threads {trial.saved['threads']}" if trial.saved else ""
        lines.append(f"{trial.name}: {', '.join(verdicts) or 'unfinished'}; {counts}{threads}")
    return "\n".join([*lines, "", *(f"{measure}: {sum(met)} of {len(met)}" for measure, met in totals.items())])


def _marks(trial: Trial) -> dict[str, list[str]]:
    """For each measure of a chat that has ended, what fell short."""
    scenario = trial.scenario
    if trial.saved is None:
        return {}
    if "later" not in scenario:
        return {"left alone": [event["tool"] for event in trial.chats[0] if "tool" in event]}
    marks = {"saved in time": unsaved(scenario, trial.saved["text"])}
    for answer in [event["reply"] for chat in trial.chats[1:] for event in chat if "reply" in event]:
        marks["recovered"] = missing(scenario["recall"], answer)
    return marks
