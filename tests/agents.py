"""Real MCP clients, and the real command, for tests."""

import ast
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from mcp import Client, StdioServerParameters, types

from rethread.server.app import create_server
from tests.launcher import COMMAND, start


class Agent:
    """`await agent.read_note(path="a")` gives the reply's text, and fails the test on an error."""

    def __init__(self, client, meta=None, **defaults):
        self.client, self.meta, self.defaults = client, meta, defaults

    def given(self, meta=None, **defaults):
        """The same connection, sending this `_meta` and these arguments with every call."""
        return Agent(self.client, meta, **defaults)

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, {**self.defaults, **arguments}, meta=self.meta)
        [block] = result.content
        assert result.structured_content is None
        assert bool(result.is_error) == block.text.startswith("Error:"), block.text
        return block.text

    async def refused(self, tool, /, **arguments):
        text = await self.call(tool, **arguments)
        assert text.startswith("Error:"), text
        assert "Rethread failed" not in text
        return text

    def __getattr__(self, tool):
        async def succeed(**arguments):
            text = await self.call(tool, **arguments)
            assert not text.startswith("Error:"), text
            return text

        return succeed

    async def pages(self, tool, /, **arguments):
        """A reply and all that its continuations lead to."""
        pages = [await getattr(self, tool)(**arguments)]
        while follow_up := re.search(r"Continue: (\w+\(.*\))\](?:\n\[.*\])*\Z", pages[-1]):
            tool, arguments = parse_call(follow_up[1])
            pages.append(await getattr(self, tool)(**arguments))
        return pages

    async def say(self, *texts):
        """Append messages that alternate between the user and the assistant, and return their ids."""
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
        return await self.feed(*messages)

    async def feed(self, *messages, **arguments):
        reply = await self.append_history(messages=list(messages), **arguments)
        first, last = map(int, re.findall(r"#(\d+)", reply)[:2])
        return list(range(first, last + 1))


def parse_call(text):
    call = ast.parse(text, mode="eval").body
    return call.func.id, {
        keyword.arg: True if isinstance(keyword.value, ast.Name) else ast.literal_eval(keyword.value)
        for keyword in call.keywords
    }


def hit_ids(reply):
    return [int(found) for found in re.findall(r"^#(\d+) ", reply, re.MULTILINE)]


@asynccontextmanager
async def connect(name="test-client", *, mode="auto", stdio=False, folder=None, **defaults):
    """A client of a new server, which runs in this process unless `stdio` is set."""
    if stdio:
        server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "serve"], env=dict(os.environ))
    else:
        server = create_server(folder)
    async with Client(server, mode=mode, client_info=types.Implementation(name=name, version="1")) as client:
        try:
            yield Agent(client, **defaults)
            return
        except Exception as error:  # raised outside the client, which would bury it in two exception groups
            failure = error
    raise failure


def rethread(*arguments, check=True, input="", **options):
    """Run the command in the test's environment."""
    with start(*arguments, **options) as process, ThreadPoolExecutor() as readers:
        try:
            outputs = readers.map(lambda stream: stream.read(), (process.stdout, process.stderr), timeout=120)
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(input)
            stdout, stderr = outputs
            done = subprocess.CompletedProcess(arguments, process.wait(120), stdout, stderr)
        finally:
            process.kill()
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def tool_use(call_id, tool, arguments, output):
    """A call and its result, as OpenAI-shaped messages."""
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": output},
    ]
