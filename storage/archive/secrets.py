"""Taking the secrets out of lines that are about to leave.

A store with `redact = false` also holds pieces of secrets, which no pattern knows: where Rethread cut a text short,
and where a note was written in parts.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import DecodeError, msgpack
from msgspec.structs import replace

from ..bodies import unpack
from ..records import Item, Note
from ..redaction import redact, redact_across, redact_value
from .lines import ItemLine, NoteLine, RecordLine, ThreadLine, redacted
from .snapshot import Snapshot
from .writing import Record

_NOT_SENT = "[not sent by the store that wrote it, where it may hold a piece of a secret]"
_OWN_MARK = re.compile(r"\[Rethread[a-z ]*\] ?")
_CUT_WORD = re.compile(r"[!-~]*…\Z")
_PARTS = """SELECT version, body FROM notes
    WHERE thread_id = ? AND scope = 'thread' AND path = ? AND base = ? AND version BETWEEN ? AND ? ORDER BY version"""
_VERSIONS_AROUND = 100  # of a note, in which the rest of a secret is looked for


def records_to_leave(records: Sequence[Record], lines: list[RecordLine], *, keeps_secrets: bool) -> list[RecordLine]:
    """Provider fields point into a run's texts and may seal them, so they go only if all of those go unchanged."""
    clean = [redacted(_without_own_text(line) if keeps_secrets else line) for line in lines]
    fields = [record.provider_fields for record in records if isinstance(record, Item)]
    if any(fields) and clean == lines and not any(map(_holds_secret, fields)):
        return [replace(line, provider_fields=own) for line, own in zip(clean, fields, strict=True)]
    return clean


def thread_to_leave(line: ThreadLine, *, keeps_secrets: bool) -> ThreadLine:
    if keeps_secrets:  # an earlier version cut a title without a look at its secrets
        line = replace(line, name=redact(line.name)[0], title=line.title and _CUT_WORD.sub("…", line.title))
    return redacted(line)


def redact_split_secrets(snapshot: Snapshot, notes: Iterable[tuple[Note, NoteLine]]) -> None:
    """Each line has only what its version appended, and a secret may run across several."""
    texts: defaultdict[tuple[int, str, int], list[tuple[int, NoteLine]]] = defaultdict(list)
    for note, line in notes:  # the log may name a version twice
        if note.scope == "thread":  # a project's note takes no append that completes a secret
            texts[note.thread_id, note.path, note.base].append((note.version, line))
    for text, lines in texts.items():
        versions = [version for version, _ in lines]
        rows = snapshot.rows(_PARTS, *text, min(versions) - _VERSIONS_AROUND, max(versions) + _VERSIONS_AROUND)
        parts = [redact(unpack(body))[0] for _, body in rows]
        joined = redact_across(parts)[0] if parts[1:] else parts
        cut = {version: part for (version, _), alone, part in zip(rows, parts, joined, strict=True) if part != alone}
        for version, line in lines:
            line.text, line.secret_tail = cut.get(version, line.text[: -line.secret_tail or None]), 0


def _without_own_text(line: RecordLine) -> RecordLine:
    """Rethread's own calls, replies and hints only repeat what is stored, and cut it anywhere."""
    if not (isinstance(line, ItemLine) and line.from_rethread):
        return line
    if line.kind == "call":
        return replace(line, arguments={"arguments": _NOT_SENT})
    mark = _OWN_MARK.match(line.text)
    return replace(line, text=f"{mark[0] if mark else ''}{_NOT_SENT}", cites={})


def _holds_secret(provider_fields: bytes | None) -> bool:
    try:
        values = msgpack.decode(provider_fields) if provider_fields else None
        return redact_value(values) != values
    except (DecodeError, RecursionError):
        return True
