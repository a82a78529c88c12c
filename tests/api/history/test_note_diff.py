import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rethread.api.history.note_diff import differences

lines = st.lists(st.sampled_from(["a", "b", "c", "", "@@ d"]), max_size=30)


def patched(old, changes):
    new, place = [], 0
    for line in changes:
        if line.sign == "@":
            start, count = map(int, re.match(r"@@ -(\d+),(\d+)", line.text).groups())
            new, place = new + old[place : start - bool(count)], start - bool(count)
            continue
        if line.sign != "+":
            assert old[place] == line.text
            place += 1
        if line.sign != "-":
            new.append(line.text)
    return new + old[place:]


def as_text(lines):
    return "".join(f"{line}\n" for line in lines)


@given(lines, lines)
def test_the_differences_turn_one_version_into_the_next(old, new):
    assert patched(old, differences(as_text(old), as_text(new))) == new


def test_scattered_changes_to_a_long_note_are_each_shown_alone():
    old = [f"line {number}" for number in range(50_000)]
    new = ["first", *old[1:25_000], "middle", *old[25_001:-1], "last"]
    changes = differences(as_text(old), as_text(new))
    assert [line.text for line in changes if line.sign == "+"] == ["first", "middle", "last"]
    assert patched(old, changes) == new


@pytest.mark.parametrize("length", [400, 200_000])
def test_a_small_edit_among_repeated_lines_gives_a_small_difference(length):
    old = random.Random(1).choices(["- a", "- b", "", "ok"], k=length)
    new = ["first", *old[: length // 2], "middle", *old[length // 2 :], "last"]
    changed = [(line.sign, line.text) for line in differences(as_text(old), as_text(new)) if line.sign in "+-"]
    assert changed == [("+", "first"), ("+", "middle"), ("+", "last")]


def test_a_long_note_that_changed_throughout_is_shown_as_written_anew():
    old, new = (random.Random(seed).choices("ab", k=150_000) for seed in (1, 2))
    assert [line.sign for line in differences(as_text(old), as_text(new))] == ["@", *"-" * 150_000, *"+" * 150_000]
