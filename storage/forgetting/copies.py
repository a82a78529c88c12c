"""Records that have no id. Only the rest of their conversation tells a copy of one from the same words said anew."""

from collections.abc import Iterator, Mapping, Sequence

from ..bodies import unpack
from ..records import Item, NewItem, record_key


def position_key(item: NewItem, *position: object) -> int:
    """Negative, since unlike other keys it recurs in conversations that have nothing to do with each other."""
    return ~record_key(*position, item.text, item.arguments)


def has_no_id(item: Item) -> bool:
    return item.key is not None and item.key < 0


def words_key(item: Item) -> int:
    return record_key(item.kind, unpack(item.body))


def said_key(record: int | None) -> int:
    """Stands for a message of a conversation that lost something."""
    return record_key("step", record)


def said_last_key(record: int | None) -> int:
    return record_key("end", record)


class Conversation:
    """The items without ids of a conversation that is coming in. Format 1 knew them by position, not by words."""

    def __init__(self, items: Sequence[Item]) -> None:
        # Conversations that have nothing else in common share their instructions.
        spoken = [item for item in items if item.role not in ("system", "developer")] or items
        self._messages = [(item.at, (words_key(item), item.key)) for item in spoken]

    def keys(self) -> Iterator[int]:
        return (key(record) for _, records in self._messages for record in records for key in (said_key, said_last_key))

    def is_copy(self, tombstones: Mapping[int, float], *, has_own_id: bool) -> bool:
        """Whether most of it was said before, up to where either ends. With an id of its own, it must be as old too."""
        known, new = set[int](), set[int]()
        for at, records in self._messages:
            times = [tombstones[key] for key in map(said_key, records) if key in tombstones]
            is_known = any(at <= said_at or not has_own_id for said_at in times)
            (known if is_known else new).add(records[0])
            if len(known) > len(new) and any(said_last_key(record) in tombstones for record in records):
                return True
        return len(known) > len(new)
