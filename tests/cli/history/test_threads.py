import pytest

from tests.agents import rethread
from tests.cli.people import converse, json_of, on_terminal
from tests.transcripts import ClaudeSession, CodexRollout

pytestmark = pytest.mark.usefixtures("project")


def names(*arguments):
    return [thread["name"] for thread in json_of("threads", *arguments)]


async def test_threads_are_those_of_the_current_project_unless_widened(project):
    await converse("first", "Fix the cart.")
    await converse("second", "Fix the till.", folder=project)
    await converse("post", "Write a post.", folder=project.with_name("blog"))
    assert names() == ["second", "first"]
    assert names("--all") == ["post", "second", "first"]
    assert names("--project", "../../blog") == ["post"]


def test_threads_can_be_narrowed_to_a_client(home, project):
    ClaudeSession(home, cwd=str(project)).user("Fix the cart.")
    (rollout := CodexRollout(home, cwd=str(project))).user("Fix the till.")
    rethread("import")
    assert names("--client", "Codex") == [rollout.name]
    assert names("--client", "fed") == []
    assert "claude-code, claude-desktop" in rethread("threads", "-a", "--client", "claude", check=False).stderr


async def test_each_short_name_listed_finds_its_own_thread():
    full = [f"{start}-7000-8000-000000000000" for start in ("019aaaaa-0001", "019aaaaa-0002", "7fbbbbbb-0003")]
    for name in full:
        await converse(name, "Hello.")
    short = [line.split("\t")[0] for line in rethread("threads").stdout.splitlines()]
    assert short == ["7fbbbbbb", "019aaaaa-0002", "019aaaaa-0001"]
    assert [json_of("hint", name)["thread"] for name in short] == full[::-1]
    assert "Give more of the name" in rethread("hint", "019", check=False).stderr


async def test_a_pipe_gets_only_rows_and_a_terminal_gets_headings():
    await converse("older", "Fix the cart.")
    await converse("newer", "Fix\tthe\ntill.")
    piped = rethread("threads", "-n", "1")
    assert piped.stdout == "newer\tjust now\tfed\t1\t13 B\tFix the till.\n"
    assert "--limit" in piped.stderr
    assert "THREAD  ACTIVE" in on_terminal("threads")


def test_an_empty_project_says_where_else_to_look():
    done = rethread("threads")
    assert (done.stdout, "--all" in done.stderr) == ("", True)
    assert json_of("threads") == []
    assert "rethread threads --all" in rethread("hint", check=False).stderr
