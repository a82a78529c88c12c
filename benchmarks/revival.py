"""Whether work that the user called off comes back. This measures what reaches the model, not what it does with it.

Generated threads are each compacted ten times by each strategy. Every new window is checked, and after the last one,
search hits and reads. `revival_threads` says what counts.
"""

import asyncio

import click

from rethread.api import Rethread
from rethread.api.settings import CompactionSettings, Settings

from .replay import scratch_service
from .revival_threads import SCENARIOS, STRATEGIES, Story

COMPACTIONS = 10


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


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=2, help="How often each case is run.")
def main(seeds: int) -> None:
    asyncio.run(report_revivals(seeds))


if __name__ == "__main__":
    main()
