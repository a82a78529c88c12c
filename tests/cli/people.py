"""Running the command as a person does, and filling a store for it."""

import json
import os
import subprocess
from contextlib import chdir, suppress

import pytest

from rethread.api import Rethread
from tests.agents import COMMAND, rethread


async def converse(name, *texts, notes=(), folder="."):
    """Store messages that alternate between the user and the assistant, then notes as (path, text)."""
    with chdir(folder):
        async with Rethread.open() as store:
            thread = store.thread(name)
            if texts:
                await thread.append([{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)])
            for path, text in notes:
                assert "Saved" in await thread.call_tool("write_note", {"path": path, "text": text})


async def use_tool(name, tool, **arguments):
    async with Rethread.open() as store:
        reply = await store.thread(name).call_tool(tool, arguments)
    assert not reply.startswith("Error"), reply
    return reply


def json_of(*arguments):
    return json.loads(rethread(*arguments, "--json").stdout)


def on_terminal(*arguments):
    """All that the command sends to a terminal."""
    pty = pytest.importorskip("pty", reason="needs a pseudo-terminal")
    ours, theirs = pty.openpty()
    output = b""
    with subprocess.Popen([*COMMAND, *arguments], stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):  # how Linux ends a terminal's output
            while data := os.read(ours, 65536):
                output += data
    os.close(ours)
    return output.decode().replace("\r\n", "\n")
