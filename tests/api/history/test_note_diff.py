import re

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
