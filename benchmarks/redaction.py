"""Time redaction on the files of a folder, and list each redaction for review.

    python -m benchmarks.redaction FOLDER

The list shows the secrets themselves, since a wrong one cannot be told from its marker.
"""

import argparse
import json
import time
import timeit
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rethread.storage.redaction import redact
from rethread.storage.redaction.scan import find_secrets

CONTEXT = 50
SHORTEST_ITEM = 80  # shorter strings in a transcript are mostly ids and field values, which are not stored


def texts_in(path: Path) -> list[str]:
    """The strings of a JSON or JSONL file, or the whole of any other text file."""
    try:
        content = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        return []
    for documents in ([content], content.split("\n")):
        try:
            return [text for document in documents if document for text in strings_in(json.loads(document))]
        except ValueError:
            continue
    return [content]


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings_in(member)


def print_redactions(texts: list[str]) -> None:
    seen: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], str] = {}
    for text in texts:
        for start, end, kind in find_secrets(text):
            secret = text[start:end]
            seen[kind, secret] += 1
            shown = f"{text[max(0, start - CONTEXT) : start]}«{secret[:CONTEXT]}»{text[end : end + CONTEXT]}"
            examples.setdefault((kind, secret), shown)
    for (kind, secret), count in sorted(seen.items()):
        print(f"{count:4} {kind}: {examples[kind, secret]!r}")
    print(f"{seen.total()} redactions of {len(seen)} distinct values")


def print_speed(label: str, texts: list[str]) -> None:
    megabytes = sum(len(text.encode(errors="replace")) for text in texts) / 1e6
    seconds = min(timeit.repeat(lambda: [redact(text) for text in texts], timer=time.process_time, number=1, repeat=3))
    print(f"{label}: {len(texts):,} texts, {megabytes:.1f} MB, {megabytes / seconds:.0f} MB/s of CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time redaction and list each redaction for review.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--glob", default="*", help="which files to read, such as '*.py'")
    options = parser.parse_args()
    paths = sorted(path for path in options.folder.rglob(options.glob) if path.is_file())
    texts = [text for path in paths for text in texts_in(path)]
    if not texts:
        parser.error(f"there is no text in {options.folder}")
    print_redactions(texts)
    print_speed(f"All strings of {len(paths):,} files", texts)
    if long_texts := [text for text in texts if len(text) >= SHORTEST_ITEM]:
        print_speed(f"Those of {SHORTEST_ITEM} characters or more", long_texts)
    seconds = timeit.timeit(lambda: redact("Please run the tests."), timer=time.process_time, number=100_000)
    print(f"A short string: {seconds * 10:.1f} microseconds")


if __name__ == "__main__":
    main()
