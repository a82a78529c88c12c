"""The shape of a session's tree. It is read only when the conversation moves to another branch."""

from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from ..reading.jsonl import MAX_LINE_BYTES, records_with_offsets


class Node(Struct, rename="camel"):
    id: str
    parent_id: str | None
    offset: int = 0


def branch_difference(path: Path, old_leaf: str, new_leaf: str | None) -> tuple[list[Node], list[Node]]:
    """The entries that only the old branch has, and those that only the new one has, each oldest first."""
    status = path.stat()
    nodes = _nodes(path, status.st_size, status.st_mtime_ns)
    ends, ways = [old_leaf, new_leaf], ([], [])
    while ends[0] != ends[1]:
        if any(end is not None and end not in nodes for end in ends):
            return [], []  # a damaged line broke the chain, which is no reason to call anything abandoned
        node = max((nodes[end] for end in ends if end is not None), key=lambda node: node.offset)
        side = ends.index(node.id)
        ways[side].append(node)
        ends[side] = node.parent_id
    return ways[0][::-1], ways[1][::-1]


def line_of(path: Path, node: Node) -> bytes:
    with path.open("rb") as file:
        file.seek(node.offset)
        return file.readline(MAX_LINE_BYTES)


@lru_cache(maxsize=1)
def _nodes(path: Path, *_stamp: int) -> dict[str, Node]:
    """Each entry whose parent stands before it, so that no walk goes round in a circle."""
    nodes: dict[str, Node] = {}
    wanted: set[str | None] = set()
    for offset, node in records_with_offsets(path, msgspec.json.Decoder(Node)):
        wanted.add(node.parent_id)
        if node.id not in wanted:
            node.offset, nodes[node.id] = offset, node
    return nodes
