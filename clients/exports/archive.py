"""What the exports share: a list of conversations, alone or in a zip, each a tree of messages."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, ClassVar

import msgspec
from msgspec import Struct

from ...storage.records import Abandoned, Event, NewItem, record_key
from ..base import Batch, Client, Conversation
from ..opening import HEAD_BYTES, ZIP_OPENS, opening_values
from ..snapshots import DamagedFile, Part, Snapshot, read_snapshot

_LIST_NAME = re.compile(r"(?:^|/)conversations(?:-\d+)?\.json$", re.IGNORECASE)


class Node(Struct):
    id: str
    parent: str | None
    at: float | None
    items: list[NewItem]


class Tree(Struct):
    conversation: Conversation
    nodes: list[Node]
    leaf: str | None  # where the branch on screen ends, if the export says


class Export(Client):
    one_thread_a_file = False
    decoder: ClassVar[msgspec.json.Decoder[Any]]

    def is_conversation(self, record: dict[str, Any]) -> bool:
        """Whether a record, perhaps cut short, is one of this product's."""
        raise NotImplementedError

    def tree(self, record: Any, snapshot: Snapshot) -> Tree:
        raise NotImplementedError

    def recognises(self, path: Path, head: bytes) -> bool:
        if head.startswith(ZIP_OPENS):
            with path.open("rb") as file, _lists_in(file) as lists:
                head = next(filter(opening_values, (inner.read(HEAD_BYTES) for inner in lists)), b"")
        return any(isinstance(value, dict) and self.is_conversation(value) for value in opening_values(head))

    def read(self, path: Path, position: bytes | None) -> Iterator[Batch]:
        return read_snapshot(path, position, self.stamp(path), self._parts)

    def _parts(self, snapshot: Snapshot) -> Iterator[Part]:
        for record in self._records(snapshot):
            with snapshot.skipping_malformed():
                tree = self.tree(record, snapshot)
                if events := _events(tree):
                    yield tree.conversation, events

    def _records(self, snapshot: Snapshot) -> Iterator[Any]:
        with snapshot.path.open("rb") as file:
            is_zip = file.read(len(ZIP_OPENS)) == ZIP_OPENS
        if not is_zip:
            yield from snapshot.records(self.decoder)
            return
        with _lists_in(snapshot.file) as lists:
            for file in lists:
                yield from snapshot.records(self.decoder, file)


@contextmanager
def _lists_in(file: IO[bytes]) -> Iterator[Iterator[IO[bytes]]]:
    from zipfile import BadZipFile, ZipFile

    def members(archive: ZipFile) -> Iterator[IO[bytes]]:
        for name in sorted(filter(_LIST_NAME.search, archive.namelist())):
            with archive.open(name) as member:
                yield member

    try:
        with ZipFile(file) as archive:
            yield members(archive)
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DamagedFile("the zip is damaged, encrypted or only partly downloaded") from error


def _events(tree: Tree) -> list[Event]:
    """Every branch, with the live one last. Edits and retries leave the others abandoned."""
    live = _ancestry(tree)
    items: list[Event] = []
    abandoned: list[int] = []
    at = tree.conversation.started_at
    for node in _in_reading_order(tree.nodes, live):
        at = node.at or at
        for number, item in enumerate(node.items):
            item.at, item.key = at, record_key(node.id, number, item.text)
            items.append(item)
            if node.id not in live:
                abandoned.append(item.key)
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
