"""Redraw viewer.png from a made-up conversation: `python docs/viewer_screenshot.py`. Needs Chromium."""

import asyncio
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import count
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

from rethread.api import Rethread, Thread

PICTURE = Path(__file__).with_name("viewer.png")
CALL_NUMBERS = count()
PLAN = "Order: copy, verify, switch reads, switch writes.\nShards 1 to {} of 96 are copied and verified.\n"
TABLES = ("orders", "refunds", "invoices", "shipments", "returns", "payments")
FINDINGS = (
    "I found {count} rows of {table} with no customer, and kept them as they are.",
    "The index on {table} had to be rebuilt, because {count} of its entries were stale.",
    "Replica lag rose to {count} ms during {table}, so I halved the batch size.",
    "The checksum of {table} differed at first, since {count} rows arrived during the copy.",
)
SUMMARY = """Goal
Move the orders database to the new cluster.

Progress
Shards 1 to {} are copied, and their checksums match. Shard 7 waited on a lock, so a snapshot was taken first.

Decisions
Shards are copied one at a time, to keep replica lag under a second. No table has been dropped.

Next
Copy the remaining shards, then switch reads."""


def report(shard: int, chance: random.Random) -> str:
    table = f"{chance.choice(TABLES)}_{2000 + shard % 26}"
    finding = chance.choice(FINDINGS).format(table=table, count=chance.randrange(100, 1000))
    return f"Shard {shard} is copied. {finding}"


def tool_use(name: str, arguments: dict[str, str], output: str) -> list[dict[str, Any]]:
    call = {"id": f"call_{next(CALL_NUMBERS)}", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": output},
    ]


def mending(command: dict[str, str]) -> list[dict[str, Any]]:
    return [
        *tool_use("shell", command, "Exit code: 1\nerror: lock wait timed out"),
        {"role": "assistant", "content": "This shard's lock outlasts the timeout. I will wait longer and try again."},
        *tool_use("edit", {"path": "migrate.sh", "old": "LOCK_TIMEOUT=5s", "new": "LOCK_TIMEOUT=30s"}, "Edited."),
    ]


async def converse(thread: Thread) -> None:
    chance, used, was_compacted = random.Random(3), 9_000, False

    async def say(text: str, **decision: str) -> None:
        said = await thread.append([{"role": "user", "content": text}], used_tokens=used)
        await thread.call_tool("record_decision", {**decision, "source": said.first_id})

    await say(
        "Move the orders database to the new cluster, then redo the billing export.",
        kind="add_goal",
        target="move orders database",
    )
    await say("Never drop a table without asking me.", kind="update_constraint", target="ask before dropping a table")
    for shard in range(1, 93):
        used += int(chance.lognormvariate(8.4, 0.7))
        command = {"command": f"./migrate.sh --shard {shard}"}
        turn = [
            *(mending(command) if was_compacted else ()),
            *tool_use("shell", command, f"Copied {chance.randrange(10**6):,} rows."),
            {"role": "assistant", "content": report(shard, chance)},
        ]
        appended = await thread.append(turn, used_tokens=used)
        if shard == 30:
            await say("Forget the billing export. Just finish the move.", kind="cancel_goal", target="billing export")
        if was_compacted := appended.should_compact:
            await thread.compact("summary", note=PLAN.format(shard), summary=SUMMARY.format(shard))
            used = 9_000


async def write_store(folder: Path) -> None:
    (folder / "shop").mkdir(parents=True)
    with chdir(folder / "shop"):
        async with Rethread.open(folder) as store:
            await converse(store.thread("orders-move", context_window=128_000))


def photograph(folder: str) -> None:
    with sync_playwright() as playwright:
        environment = os.environ | {"RETHREAD_HOME": folder}
        command = [sys.executable, "-m", "rethread.cli", "ui", "--no-open"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8") as viewer:
            try:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1120, "height": 1180})
                page.goto(viewer.stdout.readline().strip())
                page.click(".thread")
                page.click(".window[title^='Window 5']")
                page.get_by_role("heading", name="Window 5", exact=True).wait_for()
                page.locator("main:not([aria-busy]) .work:has(.added) summary").dispatch_event("click")
                page.wait_for_selector("main:not([aria-busy]) .diff")
                page.mouse.move(0, 0)
                page.screenshot(path=PICTURE)
            finally:
                viewer.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(write_store(Path(scratch)))
        photograph(scratch)
