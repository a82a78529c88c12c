import re

import pytest

from tests.agents import rethread
from tests.cli.people import converse, json_of, on_terminal, use_tool

pytestmark = pytest.mark.usefixtures("project")


def ids(*arguments):
    return [hit["id"] for hit in json_of("search", *arguments)]


async def test_search_covers_the_current_project_unless_told_otherwise(project):
    await converse("cart", "The cart leaks.")
    await converse("till", "The till leaks.")
    await converse("post", "The roof leaks.", folder=project.with_name("blog"))
    assert sorted(ids("leaks")) == [1, 2]
    assert sorted(ids("leaks", "--all")) == [1, 2, 3]
    assert ids("leaks", "-t", "po") == ids("leaks", "-p", "../../blog") == [3]


async def test_a_project_with_no_threads_matches_nothing_and_exits_with_1(project):
    await converse("post", "The roof leaks.", folder=project.with_name("blog"))
    done = rethread("search", "leaks", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "--all" in done.stderr
    assert rethread("search", "leaks", "--json", check=False).stdout == "[]\n"


async def test_filters_narrow_the_hits():
    await converse("cart", "Is the Cache warm?", "The cache is cold.", notes=[("plan.md", "warm the cache")])
    assert ids("cache", "--role", "user") == ids("--exact", "Cache") == [1]
    assert [hit["path"] for hit in json_of("search", "cache", "--role", "note")] == ["plan.md"]
    assert rethread("search", "cache", "--until", "2001-01-01", check=False).returncode == 1
    assert "not a date" in rethread("search", "cache", "--since", "soonish", check=False).stderr


async def test_matches_are_highlighted_on_a_terminal_only(monkeypatch):
    await converse("cart", "We retried the Café's payment twice.")
    assert re.findall(r"\x1b\[31m\x1b\[1m(.*?)\x1b", on_terminal("search", "retry", "cafe")) == ["retried", "Café"]
    assert "\x1b" not in rethread("search", "retry", "cafe").stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in on_terminal("search", "retry", "cafe")


async def test_hits_are_not_held_to_the_size_of_a_tool_reply():
    await converse("cart", *(f"invoice {number} " + "was sent to the customer " * 8 for number in range(300)))
    assert len(re.findall(r"^#\d+ ", rethread("search", "-e", "invoice", "-n", "1000").stdout, re.MULTILINE)) == 300


async def test_a_hit_on_cancelled_work_says_so():
    await converse("cart", "Add a redis cache.", "On it.", "Forget that.")
    await use_tool("cart", "record_decision", kind="cancel_goal", target="redis cache", source="#3")
    assert "CANCELLED" in rethread("search", "redis").stdout
