"""How often the CANCELLED mark lands on the right items of real threads.

Each goal has a name and the stretches in which its thread worked on it. It is cancelled when the first one ends.
"""

import argparse
import asyncio
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import msgspec
from msgspec import Struct

from rethread.clients import client_named
from rethread.compaction.ledger.state import Ledger
from rethread.storage.items import Selection
from rethread.storage.records import LOCAL_OWNER, Decision, Item

from .replay import Replay, Transcript, scratch_service


class Goal(Struct):
    client: str
    transcript: str
    name: str
    work: list[tuple[float, float]]  # none, if the thread never worked on it
    recalled: list[float] = []  # when other items that speak of it were written

    def covers(self, item: Item) -> bool:
        return item.at in self.recalled or any(start <= item.at < end for start, end in self.work)


async def items_of(data: Path, goal: Goal) -> list[Item]:
    batches = list(client_named(goal.client).reader.read(min(data.rglob(goal.transcript)), None))
    transcript = Transcript(goal.client, batches[-1].conversation, [one for batch in batches for one in batch.events])
    async with scratch_service() as service:
        await Replay(service, transcript).store(transcript.events)
        thread = await service.store.threads.named(LOCAL_OWNER, transcript.conversation.name)
        assert thread
        past = await service.store.threads.lineage(thread)
        return await service.store.items.select(past, Selection(), limit=100_000)


def score(goal: Goal, items: list[Item], is_recorded: bool) -> Iterator[tuple[str, Item]]:
    """What became of each item that was marked, and of the request and the plan."""
    own = [item for item in items if goal.work and goal.work[0][0] <= item.at < goal.work[0][1]]
    request = next((item for item in own if (item.role, item.kind) == ("user", "message")), None)
    plan = next((item for item in own if (item.role, item.kind) == ("assistant", "message")), None)
    events = [Decision(2, 1, "cancel_goal", goal.name, after_item=(own or items)[-1].id)]
    if is_recorded and request:
        events.insert(0, Decision(1, 1, "add_goal", goal.name, after_item=request.id, source_item=request.id))
    ledger = Ledger(events)
    for item in items:
        is_marked = bool(ledger.called_off_in(item.text, item))
        if is_marked:
            yield "right" if goal.covers(item) else "wrong", item
        if item is request or item is plan:
            yield f"{'request' if item is request else 'plan'} {'marked' if is_marked else 'missed'}", item


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--goals", choices=("development", "held_out"), default="development")
    arguments = parser.parse_args()
    labels = Path(__file__).with_name("mark_data") / f"{arguments.goals}.json"
    counts = {True: Counter[str](), False: Counter[str]()}
    for _, group in groupby(msgspec.json.decode(labels.read_bytes(), type=list[Goal]), lambda goal: goal.transcript):
        goals = list(group)
        items = await items_of(arguments.data, goals[0])
        for is_recorded, count in counts.items():
            count.update(outcome for goal in goals for outcome, _ in score(goal, items, is_recorded))
    print("| The goal was | Marks that are right | Requests marked | Plans marked |\n|---|---|---|---|")
    for is_recorded, count in counts.items():
        pairs = [("right", "wrong"), ("request marked", "request missed"), ("plan marked", "plan missed")]
        shares = [(count[hit], count[hit] + count[miss]) for hit, miss in pairs]
        cells = " | ".join(f"{part / whole:.0%} ({part}/{whole})" for part, whole in shares)
        print(f"| {'added, then cancelled' if is_recorded else 'only cancelled'} | {cells} |")


if __name__ == "__main__":
    asyncio.run(main())
