"""Records that have no id, and are known by their place and words. Only the rest of a conversation tells a copy."""

from collections.abc import Mapping, Sequence

from ..records import Item, NewItem, record_key

Step = tuple[int, float]  # a record's key and time


def position_key(item: NewItem, *position: object) -> int:
    """Negative, since unlike other keys it recurs in conversations that have nothing to do with each other."""
    return ~record_key(*position, item.text, item.arguments)


def is_placed(key: int | None) -> bool:
    return key is not None and key < 0


def steps_of(items: Sequence[Item]) -> list[Step]:
    return [(item.key, item.at) for item in items if item.key and is_placed(item.key)]


def course_of(steps: Sequence[Step], *, is_answered: bool) -> dict[int, float]:
    """The tombstones by which a conversation's copies are known. Many go on from one opening, so that is no end."""
    end = {_end_key(key): at for key, at in steps[-1:] if is_answered}
    return {_step_key(key): at for key, at in steps} | end


def course_keys(steps: Sequence[Step]) -> list[int]:
    return [mark for key, _ in steps for mark in (_step_key(key), _end_key(key))]


def is_copy(steps: Sequence[Step], course: Mapping[int, float], *, has_own_id: bool) -> bool:
    """Whether it keeps to a known course until either ends. One with an id of its own must keep its times too."""
    for key, at in steps:
        said_at = course.get(_step_key(key))
        if said_at is None or (has_own_id and at > said_at):
            return False
        if _end_key(key) in course:
            break
    return True


def _step_key(key: int) -> int:
    return record_key("step", key)


def _end_key(key: int) -> int:
    return record_key("end", key)
