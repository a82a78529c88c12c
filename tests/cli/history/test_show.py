import pytest

from tests.agents import rethread
from tests.cli.people import converse, json_of, use_tool
from tests.transcripts import ClaudeSession

pytestmark = pytest.mark.usefixtures("project")


def ids(*arguments):
    return [item["id"] for item in json_of("show", *arguments)]


async def test_an_item_is_printed_whole():
    text = "\n".join(f"line {number} of the log" for number in range(9000))
    await converse("cart", text)
    heading, _, body = rethread("show", "#1").stdout.partition("\n")
    assert heading.startswith("#1 user")
    assert body == text + "\n"


async def test_ranges_and_neighbours_stay_within_the_thread():
    await converse("cart", "one", "two")
    await converse("till", "three")
    await converse("cart", "four", "five")
    assert ids("2-4") == ids("#2..#4") == [2, 4]
    assert ids("2", "--around", "1") == [1, 2, 4]
    assert "Swap" in rethread("show", "4-2", check=False).stderr
    assert "no item #99. Take ids from `rethread search`" in rethread("show", "99", check=False).stderr


async def test_digits_name_a_thread_where_no_item_has_that_id():
    await converse("12345678-0000-4000-8000-000000000000", "one")
    assert json_of("show", "12345678")["thread"]["title"] == json_of("show", "-t", "1")["thread"]["title"] == "one"
    assert ids("1") == [1]


async def test_all_items_of_a_long_thread_come_once_and_in_order():
    await converse("cart", *map(str, range(450)))
    assert ids("--items") == list(range(1, 451))


def test_a_thread_is_shown_as_its_windows_with_the_latest_turns_read(home, project):
    session = ClaudeSession(home, cwd=str(project))
    session.user("Fix the cart.")
    session.assistant("Looking.", tokens=150_000)
    rethread("import")
    session.compact()
    session.assistant("Fixed.", tokens=20_000)
    windows = json_of("show")["windows"]
    assert [(w["number"], w["items"], w["tokens"]) for w in windows] == [(1, 2, 150_000), (2, 2, 20_000)]
    assert "\tclient\t2\t20,000\t3-4\n" in rethread("show", session.name[:9]).stdout
    assert ids("--window", "2") == [3, 4]
    assert "windows 1 to 2" in rethread("show", "-w", "3", check=False).stderr


async def test_the_hint_is_the_one_that_the_agent_gets():
    await converse("cart", "Fix the cart.")
    await converse("till", "Fix the till.")
    assert rethread("hint").stdout == await use_tool("till", "thread_hint") + "\n"
    assert json_of("hint", "ca")["text"] == await use_tool("cart", "thread_hint")
