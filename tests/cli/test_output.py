import json
import os
import pathlib
import re
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rethread.cli.output import to_json, visible
from tests.agents import COMMAND, rethread
from tests.cli.people import converse, on_terminal

pytestmark = pytest.mark.usefixtures("project")

CONTROLS = "needle \x1b]0;title\x07 \x1b[2J \x1b[8mhidden \x9b2J \x08\x7f over\rwrite \u202e end"
OUR_STYLES = re.compile(r"\x1b\[(?:0|1|2|3[1236])m")


def controls_in(text):
    return {char for char in text if char == "\u202e" or (unicodedata.category(char) == "Cc" and char not in "\n\t")}


@given(st.text(st.sampled_from("\x1b[;1m\r\n") | st.characters(codec="utf-8")))
def test_no_text_keeps_a_control_character_and_json_loses_none(text):
    assert not controls_in(visible(text) + to_json(text))
    assert json.loads(to_json(text)) == text


def test_colour_codes_are_dropped_and_other_controls_spelled_out():
    assert visible("\x1b[1;31mFAIL\x1b[0m\r\n\x1b[2J\tdone") == "FAIL\n\\x1b[2J\tdone"


@pytest.mark.parametrize(
    "arguments",
    [
        "threads --all",
        "threads --json",
        "search needle",
        "search needle --json",
        "show 1",
        "show cart-1",
        "show --items --json",
        "hint",
        "hint cart",  # the error lists titles
        "notes",
        "notes read plan.md",
        "notes history plan.md",
    ],
)
async def test_stored_control_characters_never_reach_the_terminal(arguments):
    for name in ("cart-1", "cart-2"):
        await converse(name, CONTROLS, notes=[("plan.md", CONTROLS)])
    shown = on_terminal(*arguments.split())
    assert "needle" in shown
    assert not controls_in(OUR_STYLES.sub("", shown))


async def test_a_reader_that_leaves_early_causes_no_complaint():
    await converse("cart", *(f"message {number} " * 200 for number in range(300)))
    with subprocess.Popen([*COMMAND, "show", "--items"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"#1 user")
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("hin", ["hint"]),
        ("hint ", ["till", "cart"]),
        ("search -t po", ["post"]),
        ("notes re", ["read", "rename", "restore"]),
        ("notes read ", ["keys.md", "plan.md"]),
        ("notes edit -t cart ", ["plan.md"]),
    ],
)
async def test_the_shell_completes_commands_threads_and_notes(project, typed, offered):
    await converse("cart", notes=[("plan.md", "a")])
    await converse("till", notes=[("keys.md", "b"), ("$(date).md", "would run if it were completed")])
    await converse("post", "Hello.", folder=project.with_name("blog"))
    request = {"COMP_WORDS": f"rethread {typed}", "COMP_CWORD": str(len(typed.split(" ")))}
    done = rethread(env=os.environ | request | {"_RETHREAD_COMPLETE": "bash_complete"})
    assert done.stdout.split() == [f"plain,{word}" for word in offered]


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"asyncio", "msgspec", "sqlite3"}),
        (["search", "cart"], {"mcp", "pydantic", "tiktoken", "httpx2", "starlette", "dateutil"}),
    ],
)
async def test_short_commands_leave_heavy_libraries_unimported(arguments, unwanted):
    await converse("cart", "Fix the cart.")
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    imported = set(subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stderr.split())
    assert "click" in imported
    assert not imported & unwanted


@pytest.mark.skipif(not pathlib.Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", ["export", "export -f jsonl", "threads", "show --items"])
async def test_a_full_disk_under_the_output_gives_one_line(arguments):
    await converse("cart", "Fix the cart.")
    with pathlib.Path("/dev/full").open("wb") as full:
        done = subprocess.run([*COMMAND, *arguments.split()], stdout=full, stderr=subprocess.PIPE, encoding="utf-8")
    assert (done.returncode, done.stderr) == (1, "Error: No space left on device. Any output is incomplete.\n")
