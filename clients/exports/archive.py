"""What the exports share: a list of conversations, alone or in an archive, each a tree of messages."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, ClassVar, cast

import msgspec
from msgspec import Struct

from ...storage.records import Abandoned, Event, NewItem, record_key
from ..base import Batch, Conversation, Reader
from ..reading.opening import HEAD_BYTES, ZIP_OPENS, first_values, is_archive, read_head
from ..reading.snapshots import DamagedFile, Snapshot, ThreadEvents, read_snapshot

_CHATS = re.compile(r"(?:^|/)(?:conversations[^/]*|design_chats/[^./][^/]*)\.json$", re.IGNORECASE)
# What the user uploaded is in archives whose names start with "file".
_INNER_ARCHIVE = re.compile(r"(?:^|/)(?!file|\.)[^/]*\.(?:zip|tar|tgz|tar\.\w+)$", re.IGNORECASE)
_DEEPEST = 3


class Node(Struct):
    id: str
    parent: str | None
    at: float | None
    items: list[NewItem]

    def add(self, item: NewItem, text: str | None = None) -> None:
        """An item is known by its text as exported. `text` is what to store in its place."""
        item.key = record_key(self.id, len(self.items), item.text)
        item.text = item.text if text is None else text
        self.items.append(item)


class Tree(Struct):
    conversation: Conversation
    nodes: list[Node]
    leaf: str | None  # where the branch on screen ends, if the export says


class ExportReader(Reader):
    one_thread_a_file = False
    decoder: ClassVar[msgspec.json.Decoder[Any]]

    def is_conversation(self, record: dict[str, Any]) -> bool:
        """Whether a record, perhaps cut short, is one of this product's."""
        raise NotImplementedError

    def tree(self, record: Any, snapshot: Snapshot) -> Tree:
        raise NotImplementedError

    def recognises(self, path: Path, head: bytes) -> bool:
        if is_archive(head):
            with path.open("rb") as file, _chat_files(file) as lists:
                head = next(filter(first_values, (inner.read(HEAD_BYTES) for inner in lists)), b"")
        return any(isinstance(value, dict) and self.is_conversation(value) for value in first_values(head))

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_snapshot(path, position, self.stamp(path), self._parts)

    def _parts(self, snapshot: Snapshot) -> Iterator[ThreadEvents]:
        for record in self._records(snapshot):
            with snapshot.skipping_malformed():
                tree = self.tree(record, snapshot)
                if events := _events(tree):
                    yield tree.conversation, events

    def _records(self, snapshot: Snapshot) -> Iterator[Any]:
        if not is_archive(read_head(snapshot.path)):
            yield from snapshot.records(self.decoder)
            return
        with _chat_files(snapshot.file) as lists:
            for file in lists:
                yield from snapshot.records(self.decoder, file)


def _events(tree: Tree) -> list[Event]:
    """Every branch, with the live one last. Edits and retries leave the others abandoned."""
    live = _ancestry(tree)
    items: list[Event] = []
    abandoned: list[int] = []
    at = tree.conversation.started_at
    for node in _in_reading_order(tree.nodes, live):
        at = node.at or at
        for item in node.items:
            item.at = at
            items.append(item)
            if node.id not in live:
                abandoned.append(item.key or 0)
    return [*items, Abandoned(abandoned)] if abandoned else items


def _ancestry(tree: Tree) -> set[str]:
    parents = {node.id: node.parent for node in tree.nodes}
    at = tree.leaf
    if at not in parents:
        tips = parents.keys() - parents.values()
        ends = [node for node in reversed(tree.nodes) if node.id in tips]
        at = max(ends, key=lambda node: node.at or 0).id if ends else None
    found: set[str] = set()
    while at in parents and at not in found:
        found.add(at)
        at = parents[at]
    return found


def _in_reading_order(nodes: Sequence[Node], live: set[str]) -> list[Node]:
    unplaced = {node.id: node for node in nodes}
    children: defaultdict[str | None, list[Node]] = defaultdict(list)
    for node in sorted(nodes, key=lambda node: (node.id in live, node.at or 0)):
        children[node.parent if node.parent in unplaced else None].append(node)
    ordered: list[Node] = []
    waiting = children[None][::-1]
    while waiting:
        if node := unplaced.pop(waiting.pop().id, None):
            ordered.append(node)
            waiting += children[node.id][::-1]
    return [*ordered, *unplaced.values()]  # those whose parents run in a circle


@contextmanager
def _chat_files(archive: IO[bytes]) -> Iterator[Iterator[IO[bytes]]]:
    from lzma import LZMAError
    from tarfile import TarError
    from zipfile import BadZipFile

    try:
        yield _files_within(archive, _DEEPEST)
    except (BadZipFile, TarError, LZMAError, zlib.error, EOFError, RuntimeError) as error:
        raise DamagedFile("the archive is damaged, encrypted, split into volumes or only partly downloaded") from error


def _files_within(file: IO[bytes], depth: int) -> Iterator[IO[bytes]]:
    """Those in a zip or a tar, or if it has none, in the archives inside it. In stored order: going back is slow."""
    import tarfile
    from zipfile import ZipFile

    is_zip = file.read(len(ZIP_OPENS)) == ZIP_OPENS
    file.seek(0)
    if not is_zip and not tarfile.is_tarfile(file):
        return
    with ZipFile(file) if is_zip else tarfile.open(fileobj=file) as archive:
        if isinstance(archive, ZipFile):
            names, open_member = archive.namelist(), archive.open
        else:
            names, open_member = [member.name for member in archive if member.isfile()], archive.extractfile
        chats = list(filter(_CHATS.search, names))
        for name in chats or filter(_INNER_ARCHIVE.search, names if depth else ()):
            with cast(IO[bytes], open_member(name)) as member:
                yield from [member] if chats else _files_within(member, depth - 1)
