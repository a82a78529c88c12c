"""Grow real Claude Code transcripts to any size, in copies that differ in their ids and their text.

Each copy swaps a quarter of the words for others about as common, and respells the rare ones among them, so
that the vocabulary grows as a real one does and no store gains by spotting duplicates.
"""

import json
import random
import re
import string
import uuid
from collections import Counter
from itertools import count
from pathlib import Path
from typing import Any

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ID = re.compile(rf"\b(?:{_UUID}|(?:toolu|msg|req)_\w{{12,}})")
_WORD = re.compile(r"(?<![\w<>/\[-])[A-Za-z0-9]{3,}(?![\w>\]-])", re.ASCII)  # leaves markup as it is
_SLOT = "\U0010fffd"
_PROSE_KEYS = {"content", "text", "thinking", "input", "toolUseResult"}
_STRUCTURAL_KEYS = {"type", "name", "id", "tool_use_id", "signature", "source", "base64", "agentId"}
_SHARE_CHANGED = 0.25


def transcripts(source: Path) -> list[Path]:
    """The real Claude Code transcripts under a folder, without those recorded from a scripted model."""
    return sorted(
        path
        for path in source.rglob("*.jsonl")
        if re.fullmatch(_UUID, path.stem) and not any(part.startswith("recorded-") for part in path.parts)
    )


def grow(source: Path, target: Path, size_bytes: int) -> None:
    """Write the transcripts as they are, then changed copies up to that size, with `target` as HOME."""
    files = transcripts(source)
    if not files:
        raise SystemExit(f"{source} holds no Claude Code transcripts.")
    left = size_bytes - sum(_write(target, 0, path.stem, path.read_bytes()) for path in files)
    if left <= 0:
        return
    templates = {path.stem: _template(path) for path in files}
    slots = Counter(slot for pieces in templates.values() for slot in pieces[1::2])
    ids = sorted({*filter(_ID.fullmatch, slots), *templates})
    words = [slot for slot, _ in slots.most_common() if not _ID.fullmatch(slot)]
    for copy in count(1):
        changes = _changes(ids, words, random.Random(copy))
        for name, pieces in templates.items():
            changed = pieces.copy()
            changed[1::2] = map(changes.get, pieces[1::2], pieces[1::2])
            left -= _write(target, copy, changes[name], "".join(changed).encode(errors="replace"))
            if left <= 0:
                return


def cut_up(home: Path, file_bytes: int) -> None:
    """Replace each transcript under HOME by sessions of about that size."""
    numbers = count(1)
    for path in transcripts(home):
        with path.open("rb") as file:
            while lines := file.readlines(file_bytes):
                name = str(uuid.UUID(int=next(numbers)))
                path.with_stem(name).write_bytes(b"".join(lines).replace(path.stem.encode(), name.encode()))
        path.unlink()


def _write(target: Path, copy: int, name: str, data: bytes) -> int:
    folder = target / ".claude" / "projects" / f"-copy-{copy}"
    folder.mkdir(parents=True, exist_ok=True)
    return (folder / f"{name}.jsonl").write_bytes(data)


def _template(path: Path) -> list[str]:
    """The file in pieces, of which every second is an id or a word."""
    lines = []
    for line in path.read_bytes().splitlines():
        try:
            record = _marked(json.loads(line), prose=False)
        except ValueError:
            continue
        lines.append(json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n")
    return "".join(lines).split(_SLOT)


def _marked(value: Any, prose: bool) -> Any:
    if isinstance(value, str):
        return (_WORD if prose else _ID).sub(lambda match: _SLOT + match[0] + _SLOT, value)
    if isinstance(value, list):
        return [_marked(member, prose) for member in value]
    if isinstance(value, dict):
        return {
            key: _marked(member, (prose or key in _PROSE_KEYS) and key not in _STRUCTURAL_KEYS)
            for key, member in value.items()
        }
    return value


def _changes(ids: list[str], words: list[str], chance: random.Random) -> dict[str, str]:
    changes = {old: old[:-12] + chance.randbytes(6).hex() for old in ids}
    for rank in chance.sample(range(len(words)), int(len(words) * _SHARE_CHANGED)):
        word = words[min(max(rank + chance.choice((-1, 1)) * chance.randint(1, 20), 0), len(words) - 1)]
        if rank > len(words) // 2:
            word = word[:-2] + "".join(chance.choices(string.ascii_lowercase, k=2))
        changes[words[rank]] = word
    return changes
