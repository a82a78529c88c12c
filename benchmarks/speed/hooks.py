"""Time the hook command on one huge transcript, against a bare interpreter: python -m benchmarks.speed.hooks DATA

An editable install slows the bare interpreter, which flatters the ratio. Pass --python to time an installed wheel.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from ..corpus import grow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds transcripts/")
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--runs", type=int, default=11)
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has Rethread installed")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        _report(Path(folder), options)


def _report(home: Path, options: argparse.Namespace) -> None:
    transcript, store = _one_transcript(options.data / "transcripts", home, options.megabytes), home / "store"
    env = {"HOME": str(home), "RETHREAD_HOME": str(store), "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
    rethread = [options.python, "-P", "-m", "rethread.cli"]

    def run(command: list[str], text: str = "") -> tuple[float, str]:
        started = time.perf_counter()
        done = subprocess.run(command, input=text, env=env, capture_output=True, encoding="utf-8", check=True)
        return time.perf_counter() - started, done.stdout

    def row(case: str, event: dict[str, str], prepare: Callable[[], object], expected: str) -> None:
        payload = json.dumps({"session_id": transcript.stem, "transcript_path": str(transcript), **event})
        bare, hooks = [], []
        for _ in range(options.runs):
            prepare()
            bare.append(run([options.python, "-c", "pass"])[0])
            seconds, output = run([*rethread, "hook", "claude-code"], payload)
            if expected not in output or bool(expected) != bool(output):
                raise SystemExit(f"{case}: the hook answered {output[:300]!r}")
            hooks.append(seconds)
        hook, base = statistics.median(hooks), statistics.median(bare)
        print(f"| {case} | {1000 * hook:.0f} | {1000 * base:.1f} | {hook / base:.1f} |", flush=True)

    def add(*records: dict[str, object]) -> None:
        with transcript.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps({"uuid": str(uuid.uuid4()), **record}) + "\n" for record in records)

    def add_turn() -> None:
        add(
            {"type": "user", "message": {"content": "Now rename the invoice columns."}},
            {"type": "assistant", "message": {"content": "They are renamed."}},
        )

    def add_window() -> None:
        add({"type": "system", "subtype": "compact_boundary"})
        add_turn()

    compacted = {"hook_event_name": "SessionStart", "source": "compact"}
    prompt = {"hook_event_name": "UserPromptSubmit", "prompt": "Scrap that, we do not need it."}
    print(f"One transcript of {transcript.stat().st_size / 1e6:.0f} MB; medians of {options.runs} runs.\n")
    print("| Case | Hook, ms | `python -c pass`, ms | Ratio |\n|---|---|---|---|")
    add_turn()
    row("Hint; never seen before", compacted, lambda: shutil.rmtree(store, ignore_errors=True), "invoice columns")
    row("Hint; partly read", compacted, lambda: None, "invoice columns")
    run([*rethread, "import"])
    row("Hint; one new turn", compacted, add_window, "invoice columns")
    row("Prompt; one new turn", prompt, add_turn, "record_decision")
    row("Damaged store", compacted, lambda: (store / "rethread.db").write_bytes(b"damaged " * 100), "")


def _one_transcript(source: Path, home: Path, megabytes: int) -> Path:
    grow(source, home / "parts", megabytes * 1_000_000)
    transcript = home / ".claude" / "projects" / "-one" / f"{uuid.uuid4()}.jsonl"
    transcript.parent.mkdir(parents=True)
    with transcript.open("wb") as file:
        for part in sorted((home / "parts").rglob("*.jsonl")):
            file.write(part.read_bytes().rstrip(b"\n") + b"\n")
            part.unlink()
    return transcript


if __name__ == "__main__":
    main()
