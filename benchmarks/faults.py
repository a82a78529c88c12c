"""The long runs of the trials in tests/faults/. A trial that loses or doubles anything stops with an error.

    python -m benchmarks.faults TRANSCRIPTS [--only crowd|kills|limits|fuzz]

TRANSCRIPTS is a folder of real Claude Code transcripts. All four take some minutes on two idle cores.
"""

import argparse
import asyncio
import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.corpus import grow, transcripts
from tests.faults.trials import limits
from tests.faults.trials.fuzzing import fuzz_calls, fuzz_readers
from tests.faults.trials.processes import crowd, kill_imports, kill_workers, try_limits
from tests.faults.trials.worker import WORK

WRITERS, ROUNDS, KILLS_A_KIND = 8, 1000, 50
CROWDED_IMPORT_BYTES, KILLED_IMPORT_BYTES = 500_000_000, 12_000_000
FUZZ_ROUNDS, FUZZ_CALLS = 200, 5000


def table(*headings: str) -> None:
    print(f"\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")


def row(*cells: object) -> None:
    print(f"| {' | '.join(f'{cell:.2f}' if isinstance(cell, float) else str(cell) for cell in cells)} |", flush=True)


def run_crowd(source: Path, scratch: Path) -> None:
    grow(source, scratch / "corpus", CROWDED_IMPORT_BYTES)
    waits, import_seconds, seconds = asyncio.run(crowd(scratch, scratch / "corpus", WRITERS, ROUNDS))
    table("Writers", "Writes, each there once", "p50, ms", "p99, ms", "Slowest, s", "All, s", "Import beside them, s")
    percentiles = (1000 * waits[int(share * len(waits))] for share in (0.5, 0.99))
    row(WRITERS, f"{len(waits):,}", *percentiles, waits[-1], seconds, import_seconds)


def run_kills(source: Path, scratch: Path) -> None:
    table("Killed during", "Kills", "Checked after each")
    for work in WORK:
        writes = asyncio.run(kill_workers(scratch / work, work, KILLS_A_KIND))
        row(work.replace("_", " "), KILLS_A_KIND, f"none of {writes:,} acknowledged writes lost or doubled")
    (corpus := scratch / "corpus").mkdir()
    for path in transcripts(source):
        if sum(file.stat().st_size for file in [path, *corpus.iterdir()]) < KILLED_IMPORT_BYTES:
            shutil.copy(path, corpus)
    counts = kill_imports(scratch, corpus, KILLS_A_KIND)
    row("imports", counts["kills"], f"the same as a clean import; {counts['helpers']} helpers left by themselves")


def run_limits(_source: Path, scratch: Path) -> None:
    table(f"Past the limit, within {limits.MEMORY_CAP / 1e9} GB", "Refused after, CPU s")
    for cells in try_limits(scratch / "past", "past", limits.PAST):
        row(*cells)
    table("Within the limit", "A quarter of it, CPU s", "All of it, CPU s", "Longest run on the event loop, s")
    for number, name in enumerate(limits.BELOW):
        row(*try_limits(scratch / str(number), "below", [name])[0])


def run_fuzz(source: Path, scratch: Path) -> None:
    samples = [path for path in sorted(source.rglob("*.jsonl")) if 0 < path.stat().st_size < 100_000]
    table("Fuzzed", "Inputs", "Findings")
    for name, fuzzing in (
        ("transcripts", fuzz_readers(scratch / "readers", FUZZ_ROUNDS, samples=samples)),
        ("tool calls", fuzz_calls(scratch / "calls", FUZZ_CALLS)),
    ):
        findings = asyncio.run(fuzzing)
        row(name, f"{findings.trials:,}", "; ".join(map(": ".join, findings.items())) or "none")


TRIALS = {"crowd": run_crowd, "kills": run_kills, "limits": run_limits, "fuzz": run_fuzz}


def main() -> None:
    parser = argparse.ArgumentParser(description="Crowd, kill, overload and fuzz Rethread.")
    parser.add_argument("transcripts", type=Path)
    parser.add_argument("--only", choices=TRIALS)
    options = parser.parse_args()
    path = os.environ.get("PATH", "")
    for name in [options.only] if options.only else TRIALS:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.clear()  # the readers look for related transcripts in the clients' own folders
            os.environ.update(HOME=scratch, USERPROFILE=scratch, PATH=path)
            TRIALS[name](options.transcripts, Path(scratch))


if __name__ == "__main__":
    main()
