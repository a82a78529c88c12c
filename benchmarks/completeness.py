"""Compare what `import` stored with a count of each transcript that shares no code with the readers.

python -m benchmarks.completeness TRANSCRIPTS
"""

import argparse
import asyncio
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rethread.api.capture.importing import find_sources, import_sources
from rethread.api.service import open_service
from rethread.api.settings import Settings
from rethread.storage.items import Selection
from rethread.storage.records import Item, Span

KINDS = ("prompts", "replies", "calls", "results", "compactions")


def lines_of(path: Path) -> Iterator[dict[str, Any]]:
    for line in path.read_bytes().splitlines():
        try:
            yield json.loads(line)
        except ValueError:
            continue


def typed_command(text: str) -> str | None:
    """A slash command that gives the model work, as it was typed."""
    tags = dict(re.findall(r"<command-(\w+)>(.*?)</command-\1>", text, re.DOTALL))
    name, arguments = tags.get("name", ""), tags.get("args", "").strip()
    sets_goal = name == "/goal" and not re.fullmatch("|clear|stop|off|reset|none|cancel", arguments)
    is_work = text.startswith("<command-message>") or (text.startswith("<command-name>") and sets_goal)
    return f"{name} {arguments}".strip() if is_work and name.startswith("/") else None


def claude_code_entries(path: Path) -> Iterator[tuple[str, object, str]]:
    """The kind, an id that a fork's copy shares, and the text that must be found in the store.

    The kind `lifted` is a prompt inside another record, which must be stored as the user's own message.
    """
    for record in lines_of(path):
        if record.get("subtype") == "compact_boundary":
            yield "compactions", record["uuid"], ""
        elif record.get("attachment", {}).get("type") == "queued_command":
            yield "prompts", record["uuid"], record["attachment"]["prompt"]
        elif record["type"] in ("user", "assistant"):
            content, outcome = record["message"]["content"], record.get("toolUseResult")
            if isinstance(outcome, dict) and "questions" in outcome:
                answers = outcome.get("answers", {}).values()
                yield from (("lifted", (record["uuid"], "answer", n), answer) for n, answer in enumerate(answers))
            elif isinstance(content, str) and not record.get("isMeta") and (command := typed_command(content)):
                yield "lifted", (record["uuid"], "command"), command
            for number, block in enumerate(
                [{"type": "text", "text": content}] if isinstance(content, str) else content
            ):
                by_model = record["type"] == "assistant" and record["message"].get("model") != "<synthetic>"
                spoken = "replies" if by_model else "prompts"
                if kind := {"text": spoken, "tool_use": "calls", "tool_result": "results"}.get(block["type"]):
                    text = block.get("text") or block.get("content")
                    is_whole = isinstance(text, str) and not text.startswith("<persisted-output>")
                    yield kind, (record["uuid"], number), text if is_whole else ""


def codex_entries(path: Path) -> Iterator[tuple[str, object, str]]:
    objectives = set()
    for number, record in enumerate(lines_of(path)):
        payload, place = record["payload"], (path, number)
        kind = payload.get("type", "") if record["type"] == "response_item" else ""
        if record["type"] == "compacted":
            yield "compactions", place, ""
        elif kind == "message" and payload["role"] == "user":
            for n, part in enumerate(payload["content"]):
                wrapper, *requests = re.split(r"\n## My request(?: for Codex)?:", part.get("text", ""))
                yield "prompts", (place, n), wrapper
                yield from (("lifted", (place, n, "request"), request) for request in requests[-1:])
        elif payload.get("type") == "thread_goal_updated":
            if (objective := payload["goal"]["objective"]) not in objectives and not payload.get("turnId"):
                yield "lifted", (payload["goal"]["createdAt"], objective), objective
            objectives.add(objective)
        elif kind.endswith("_output") and payload.get("name") == "goal_objective":
            yield "prompts", place, payload["output"]
        elif kind == "message" and payload["role"] == "assistant":
            if not record.get("metadata", {}).get("compaction_output"):
                yield "replies", place, payload["content"][0]["text"]
        elif kind.endswith("_call"):
            yield "calls", place, ""
        elif kind.endswith("_output"):
            output = payload["output"] if isinstance(payload.get("output"), str) else ""
            yield "results", place, output
            for question, reply in json.loads(output)["answers"].items() if output.startswith('{"answers":{') else ():
                for answer in reply["answers"]:
                    yield "lifted", (place, question, answer), answer.removeprefix("user_note: ")
        elif payload.get("item", {}).get("id", "").startswith("exec-"):
            yield from (("calls", (place, 0), ""), ("results", (place, 1), ""))


def stored_counts(items: list[Item], windows: int) -> Counter[str]:
    kinds = Counter((item.role, item.kind) for item in items)
    spoken = kinds["assistant", "message"]
    return Counter(
        replies=spoken, calls=kinds["assistant", "call"], results=kinds["tool", "result"], compactions=windows
    )


async def compare(folder: Path) -> bool:
    readers = {"claude-code": claude_code_entries, "codex": codex_entries}
    print("| Client | Files | " + " | ".join(KINDS) + " | Texts missing | Files that differ |\n" + "|---" * 9 + "|")
    complete = True
    for client, entries_of in readers.items():
        with tempfile.TemporaryDirectory() as home:
            async with open_service(Path(home), Settings()) as service:
                store, seen, total, missing, differing = service.store, set(), Counter(), 0, 0
                await import_sources(service, find_sources([folder / client]))
                positions = [
                    await store.read_positions.get(str(path)) for path in (folder / client).resolve().rglob("*.jsonl")
                ]
                for read_so_far in sorted(positions, key=lambda read_so_far: read_so_far.thread_id):
                    thread = await store.threads.get(read_so_far.thread_id)
                    items = await store.items.select([Span(thread)], Selection(), limit=10**9)
                    own = [entry for entry in entries_of(Path(read_so_far.path)) if entry[1] not in seen]
                    seen.update(entry[1] for entry in own)
                    expected = Counter(kind for kind, _, _ in own)
                    stored = stored_counts(items, len(await store.threads.windows(thread)))
                    # Prompts include the client's own notices, which are split off, so only their text is checked.
                    differing += any(stored[kind] != expected[kind] for kind in KINDS[1:])
                    texts = {item.text for item in items}
                    joined = "\0".join(texts)
                    cleaned = (store.packer.clean(text)[0] for kind, _, text in own if kind != "lifted")
                    missing += sum(text not in texts and text.strip() not in joined for text in cleaned)
                    said = "\0".join(item.text for item in items if item.role == "user")
                    lifted = [store.packer.clean(text)[0].strip() for kind, _, text in own if kind == "lifted"]
                    missing += sum(text not in said for text in lifted)
                    total += expected + Counter(prompts=len(lifted))
        counts = " | ".join(f"{total[kind]:,}" for kind in KINDS)
        print(f"| {client} | {len(positions)} | {counts} | {missing} | {differing} |")
        complete &= not missing and not differing
    return complete


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transcripts", type=Path, help="a folder that holds claude-code/ and codex/")
    sys.exit(not asyncio.run(compare(parser.parse_args().transcripts)))
