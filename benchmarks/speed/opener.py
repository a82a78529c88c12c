"""Time a conversation's first prompt, with the opener and without: python -m benchmarks.speed.opener DATA"""

import argparse
import asyncio
import json
import os
import statistics
import subprocess
import sys
import time
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

from mcp import Client, StdioServerParameters, types

from rethread.compaction.opener import OPENER_MARK

_RETHREAD = [sys.executable, "-P", "-m", "rethread.cli"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds more-transcripts/")
    parser.add_argument("--threads", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=11)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        env = {"HOME": str(home), "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
        _write_project(options.data / "more-transcripts" / "one-project", home, options.threads)
        for command in (["import"], ["rules", "add", "Always run migrations on a copy first."]):
            subprocess.run([*_RETHREAD, *command], env=env, cwd=home, capture_output=True, check=True)
        times: dict[str, dict[bool, list[float]]] = {}
        for is_on in (False, True) * options.runs:
            setting = env | {"RETHREAD_OPENER_ENABLED": str(is_on).lower()}
            for case, (seconds, text) in (_by_command(home, setting) | asyncio.run(_by_server(home, setting))).items():
                if (OPENER_MARK in text) != is_on:
                    raise SystemExit(f"{case}: the hook answered {text[:300]!r}")
                times.setdefault(case, {False: [], True: []})[is_on].append(seconds)
    print(f"{options.threads:,} threads in one project; medians of {options.runs} runs.\n")
    print("| First prompt | No opener, ms | Opener, ms | Ratio |\n|---|---|---|---|")
    for case, own in times.items():
        without, with_opener = (1000 * statistics.median(own[is_on]) for is_on in (False, True))
        print(f"| {case} | {without:.0f} | {with_opener:.0f} | {with_opener / without:.2f} |")


def _write_project(source: Path, home: Path, threads: int) -> None:
    """The real conversations are the latest, after many short ones."""
    (folder := home / ".claude" / "projects" / "-one").mkdir(parents=True)
    real = {path.name: list(map(json.loads, path.read_bytes().splitlines())) for path in source.glob("*.jsonl")}
    short = {
        f"{uuid.uuid4()}.jsonl": [
            {"type": role, "uuid": str(uuid.uuid4()), "timestamp": 1.7e9 + number, "message": {"content": text}}
            for role, text in (("user", f"Look into ticket {number}."), ("assistant", "It is mended."))
        ]
        for number in range(threads - len(real))
    }
    for name, records in (short | real).items():
        lines = (json.dumps(record | {"cwd": str(home)}) + "\n" for record in records)
        (folder / name).write_text("".join(lines), encoding="utf-8")


def _first_prompt(home: Path) -> dict[str, str]:
    name = str(uuid.uuid4())
    place = {"cwd": str(home), "transcript_path": str(home / ".claude" / "projects" / "-one" / f"{name}.jsonl")}
    return {"hook_event_name": "UserPromptSubmit", "session_id": name, "prompt": "Good morning.", **place}


def _by_command(home: Path, env: dict[str, str]) -> dict[str, tuple[float, str]]:
    started, payload = time.perf_counter(), json.dumps(_first_prompt(home)).encode()
    done = subprocess.run([*_RETHREAD, "hook", "claude-code"], input=payload, env=env, cwd=home, capture_output=True)
    return {"The hook command": (time.perf_counter() - started, done.stdout.decode())}


async def _by_server(home: Path, env: dict[str, str]) -> dict[str, tuple[float, str]]:
    server = StdioServerParameters(command=_RETHREAD[0], args=[*_RETHREAD[1:], "serve"], env=env, cwd=home)
    launched = time.perf_counter()
    async with Client(server, client_info=types.Implementation(name="claude-code", version="1")) as client:
        await client.list_tools()
        called = time.perf_counter()
        text = str(await client.call_tool("hook", {"client": "claude-code", "payload": _first_prompt(home)}))
        ended = time.perf_counter()
    return {"Starting the server, and its hook": (ended - launched, text), "That hook alone": (ended - called, text)}


if __name__ == "__main__":
    main()
