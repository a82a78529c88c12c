"""Whether work that the user called off comes back, and whether the user's unrecorded words last.

    python -m benchmarks.revival [TRANSCRIPTS] [--seeds N] [--phrasings development|held_out]

This measures what reaches the model, not what a model does with it.

Revival: generated threads, each compacted ten times by each strategy. Every new window is checked, and
after the last one, search hits and reads. `revival_threads` says what counts.

Pins, if TRANSCRIPTS is given: five model-written reversals and instructions are said early in a thread and
never recorded. Three windows and 90 real user messages follow. One is kept if the hint holds it verbatim.
"""

import asyncio
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from rethread.api import Rethread, Thread
from rethread.api.settings import CompactionSettings, Settings
from rethread.compaction.text import inert

from .cues import NEITHER, phrasings, share, user_messages
from .replay import scratch_service
from .revival_threads import SCENARIOS, STRATEGIES, Story, tool_use

COMPACTIONS = 10
PINS_A_THREAD = 5
WINDOWS, MESSAGES_A_WINDOW = 3, 30
CROWDING = {False: "no note or ledger", True: "a long checkpoint, a full ledger and a long paste"}


async def play(scenario: str, strategy: str, seed: int, compactions: int = COMPACTIONS) -> Story:
    settings = Settings(compaction=CompactionSettings(keep=STRATEGIES[strategy][1]))
    async with scratch_service(settings) as service:
        story = Story(Rethread(service).thread("story"), SCENARIOS[scenario], strategy, seed)
        await story.play(compactions)
    return story


async def report_revivals(seeds: int) -> None:
    print("\n| Scenario | Threads | Compactions | Checks | Failed |\n|---|---|---|---|---|")
    for scenario in SCENARIOS:
        runs = enumerate([*STRATEGIES] * seeds)
        stories = [await play(scenario, strategy, seed) for seed, strategy in runs]
        checked, failed = sum(story.checked for story in stories), sum(len(story.revivals) for story in stories)
        print(f"| {scenario} | {len(stories)} | {len(stories) * COMPACTIONS} | {checked:,} | {failed} |")


async def hint_after(thread: Thread, pins: Sequence[str], later: Sequence[str], *, crowded: bool) -> str:
    """The hint once the later messages have passed, in three windows."""

    def turns(texts: Sequence[str]) -> list[dict[str, str]]:
        answer = {"role": "assistant", "content": "That is done, and the tests pass. " * 12}
        return [message for text in texts for message in ({"role": "user", "content": text}, answer)]

    await thread.append(turns(["Help me get the billing service ready for its release next week.", *pins]))
    for window in range(WINDOWS):
        await thread.append(turns(later[window::WINDOWS]))
        for number in range(10):
            edit = {"path": f"src/billing/part_{window}_{number}.py"}
            await thread.append(tool_use(f"call_{window}_{number}", "edit", edit, "Edited."))
        await thread.compact("reset")
    if crowded:
        for number in range(30):
            kind = ("add_goal", "update_constraint", "cancel_goal")[number % 3]
            await thread.call_tool("record_decision", {"kind": kind, "target": f"t{number}", "text": "detail " * 40})
        await thread.call_tool("write_note", {"path": "checkpoint.md", "text": "Progress so far. " * 600})
        await thread.append([{"role": "user", "content": "at line 7 of the trace\n" * 2000 + "Why is that?"}])
    return await thread.call_tool("thread_hint")


async def report_pins(transcripts: Path, name: str, seeds: int) -> None:
    real = list(dict.fromkeys(user_messages(transcripts)))
    if len(real) < WINDOWS * MESSAGES_A_WINDOW:
        raise click.UsageError(f"{transcripts} holds only {len(real)} user messages.")
    groups = {
        text: f"{language} {label}s"
        for language, labelled in phrasings(name).items()
        for label in labelled
        for text in labelled[label]
        if label != NEITHER
    }
    columns = list(dict.fromkeys(groups.values()))
    print(f"\n| Still in the hint, with | {' | '.join(columns)} | All |\n{'|---' * (len(columns) + 2)}|")
    for crowded, title in CROWDING.items():
        kept: Counter[str] = Counter()
        async with scratch_service() as service:
            for seed in range(seeds):
                chance = random.Random(seed)
                texts = chance.sample(list(groups), len(groups))
                for start in range(0, len(texts), PINS_A_THREAD):
                    pins, later = texts[start : start + PINS_A_THREAD], chance.sample(real, WINDOWS * MESSAGES_A_WINDOW)
                    hint = await hint_after(Rethread(service).thread(f"{seed}-{start}"), pins, later, crowded=crowded)
                    kept.update(groups[pin] for pin in pins if inert(pin) in hint)
        said = Counter([*groups.values()] * seeds)
        cells = [share(kept[column], said[column]) for column in columns]
        print(f"| {title} | {' | '.join(cells)} | {share(kept.total(), said.total())} |")


@click.command(help=__doc__)
@click.argument("transcripts", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seeds", type=click.IntRange(1), default=2, help="How often each case is run.")
@click.option("--phrasings", "name", type=click.Choice(["development", "held_out"]), default="held_out")
def main(transcripts: Path | None, seeds: int, name: str) -> None:
    print("This measures what reaches the model, not what a model does with it.")
    asyncio.run(report_revivals(seeds))
    if transcripts:
        asyncio.run(report_pins(transcripts, name, seeds))


if __name__ == "__main__":
    main()
