"""Print each reader's import speed, and the memory that a large export takes: python -m benchmarks.speed.readers DATA

The real Claude Code transcripts are grown, and their conversations are written again in each other format. Every
figure is a whole `rethread import` into an empty store, with start-up, redaction and indexing. Most bytes of a
real transcript are bookkeeping and repeats that are not stored, so each format is also set beside Claude Code's
own for the same conversations.
"""

import argparse
import json
import shutil
import time
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rethread.api.capture.importing import find_sources
from rethread.clients import client_named, client_that_wrote
from rethread.clients.reading.opening import UnknownFormat
from rethread.storage.records import NewItem
from tests.clients import samples
from tests.clients.opencode import samples as opencode_samples
from tests.clients.pi import samples as pi_samples
from tests.transcripts import ClaudeSession, CodexRollout

from ..corpus import grow
from ..search.programs import rethread, size_of

Step = tuple[Any, ...]  # a writer's method, and its arguments
Writer = Callable[[Path], Any]

_TRANSCRIPTS: dict[str, Writer] = {
    "Claude Code, written again": ClaudeSession,
    "Codex": CodexRollout,
    "Gemini CLI": samples.GeminiLog,
    "Gemini CLI, older JSON": samples.GeminiJson,
    "Cursor": samples.CursorTranscript,
    "Pi": pi_samples.PiSession,
    "OpenCode, database": opencode_samples.OpenCodeDatabase1,
    "OpenCode 2, database": opencode_samples.OpenCodeDatabase2,
    "OpenCode, oldest folders": opencode_samples.OpenCodeFolders,
    "OpenCode, export": opencode_samples.OpenCodeExport1,
    "OpenAI messages, JSON Lines": samples.OpenAiLines,
    "Anthropic messages, JSON": samples.AnthropicRequest,
}
_EXPORTS: dict[str, Writer] = {"claude.ai export": samples.ClaudeAiExport, "ChatGPT export": samples.ChatGptExport}
_HEADING = ("Format", "MB", "Seconds", "MB/s", "Of Claude Code's, real", "Of it, written again", "MB/s, parsing alone")
_STEPS_A_CHAT = 20  # chats are short, and each one has its costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds transcripts/")
    parser.add_argument("--megabytes", type=int, default=100, help="of Claude Code transcripts")
    parser.add_argument("--export-megabytes", type=int, default=1000, help="of JSON in the large export; 0 for none")
    parser.add_argument("--only", default="", help="a part of the names of the formats to measure")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        real, scratch = Path(folder, "real"), Path(folder, "scratch")
        grow(options.data / "transcripts", real, options.megabytes * 10**6)
        conversations = [list(_steps(path)) for path in sorted(real.rglob("*.jsonl"))]
        chats = [steps[n : n + _STEPS_A_CHAT] for steps in conversations for n in range(0, len(steps), _STEPS_A_CHAT)]
        print(f"| {' | '.join(_HEADING)} |", f"|{' --- |' * len(_HEADING)}", sep="\n")
        paces = [_measure("Claude Code, real transcripts", real, [])]
        for label, writer in (_TRANSCRIPTS | _EXPORTS).items():
            if options.only in label or writer is ClaudeSession:
                if label in _EXPORTS:
                    _write_list(scratch, (_entry(writer, steps, scratch) for steps in chats))
                else:
                    for steps in conversations:
                        _played(writer(scratch), steps)()
                paces.append(_measure(label, scratch, paces[:2]))
        if options.export_megabytes:
            print(
                "\n| ChatGPT zip, MB of JSON | Chats | Seconds | Peak MB, with the indexer |\n| --- | --- | --- | --- |"
            )
            for megabytes in (options.export_megabytes // 10, options.export_megabytes):
                _measure_memory(chats, megabytes, scratch)


def _steps(path: Path) -> Iterator[Step]:
    calls: dict[str | None, NewItem] = {}
    for item in (event for batch in client_named("claude-code").reader.read(path, None) for event in batch.events):
        if not isinstance(item, NewItem):
            continue
        if item.kind == "call":
            calls[item.call_id] = item
        elif item.kind == "result" and (call := calls.get(item.call_id)):
            yield "tool", call.tool, call.arguments, item.text
        elif item.kind != "result":
            yield "user" if item.role == "user" else "assistant", item.text


def _played(writer: Any, steps: list[Step]) -> Callable[[], None]:
    """Returns what saves the file, for a writer that would otherwise save all of it at every step."""
    saves: list[tuple[Any, ...]] = []
    if isinstance(writer, samples.Document | opencode_samples.OpenCodeExport1):
        writer.save = lambda *arguments: saves.append(arguments)
    for method, *arguments in steps:
        getattr(writer, method)(*arguments)
    return lambda: type(writer).save(writer, *saves[-1]) if saves else None


def _entry(writer: Writer, steps: list[Step], scratch: Path) -> str:
    _played(export := writer(scratch), steps)
    export.path.parent.rmdir()
    return json.dumps(export.content()[0])


def _write_list(folder: Path, entries: Iterable[str]) -> None:
    folder.mkdir()
    (folder / "conversations.json").write_text(f"[{', '.join(entries)}]", encoding="utf-8")


def _measure(label: str, folder: Path, paces: list[float]) -> float:
    megabytes = size_of(folder) / 1e6
    with TemporaryDirectory() as home:
        seconds = rethread(Path(home), folder).import_all()
    speed = megabytes / seconds
    ratios = " | ".join(f"{speed / pace:.2f}" for pace in [*paces, speed, speed][:2]) if paces else "1.00 |"
    alone = megabytes / _seconds_to_parse(folder)
    print(f"| {label} | {megabytes:.0f} | {seconds:.1f} | {speed:.1f} | {ratios} | {alone:.0f} |", flush=True)
    shutil.rmtree(folder)
    return speed


def _seconds_to_parse(folder: Path) -> float:
    started = time.process_time()
    for source in find_sources([folder]):
        with suppress(UnknownFormat):
            client = client_that_wrote(source.path)
            for transcript in client.reader.contents(source.path):
                deque(client.reader.read(transcript, None), maxlen=0)
    return time.process_time() - started


def _measure_memory(chats: list[list[Step]], megabytes: int, scratch: Path) -> None:
    scratch.mkdir()
    path, count, size = scratch / "export.zip", 0, 0
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
    ):
        for count, steps in enumerate(cycle(chats), start=1):
            size += file.write((("," if count > 1 else "[") + _entry(samples.ChatGptExport, steps, scratch)).encode())
            if size >= megabytes * 10**6:
                break
        file.write(b"]")
    started = time.perf_counter()
    peak = rethread(scratch, path).peak_import_bytes()
    print(f"| {size / 1e6:,.0f} | {count:,} | {time.perf_counter() - started:.0f} | {peak / 1e6:,.0f} |", flush=True)
    shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
