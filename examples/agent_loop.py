"""A complete agent for an OpenAI-compatible endpoint, which outlives its context window.

    python examples/agent_loop.py http://localhost:11434/v1 MODEL "Which file here sets the port?"

It reads files under the current folder. Set OPENAI_API_KEY if the endpoint needs one.
"""

import argparse
import asyncio
import json
import os
import uuid
from pathlib import Path
from typing import Any

import httpx2

from rethread.api import Rethread, Thread

SYSTEM_PROMPT = "Answer from the files in this folder. As you work, keep checkpoint.md current with write_note."
READ_FILE = {
    "type": "function",
    "function": {
        "name": "read_file",
        "description": "Read a file, or list a folder.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    },
}


def read_file(arguments: str) -> str:
    try:
        path = Path(json.loads(arguments)["path"]).resolve()
        if not path.is_relative_to(Path.cwd().resolve()):
            return "Error: that is outside this folder."
        if path.is_dir():
            return "\n".join(sorted(entry.name for entry in path.iterdir()))
        return path.read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError, KeyError, TypeError) as error:
        return f"Error: {error}"


async def run_agent(http: httpx2.AsyncClient, model: str, thread: Thread, task: str) -> str:
    window: list[dict[str, Any]] = []
    new = [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": task}]
    reminder = None
    while True:
        # Rethread stores the messages whole, and returns them with overlong tool output cut.
        appended = await thread.append(new)
        window += appended.messages
        if appended.should_compact:
            window = (await thread.compact()).messages
        elif reminder := appended.reminder or reminder:
            window.append({"role": "user", "content": reminder})

        request = {"model": model, "messages": window, "tools": [READ_FILE, *thread.tools()]}
        response = (await http.post("chat/completions", json=request)).raise_for_status().json()
        reply = response["choices"][0]["message"]
        used_tokens = (response.get("usage") or {}).get("total_tokens")
        appended = await thread.append([reply], used_tokens=used_tokens)
        window += appended.messages
        reminder = appended.reminder  # it has to wait until the calls have their results
        if not reply.get("tool_calls"):
            return reply["content"]

        new = []
        for call in reply["tool_calls"]:
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            output = read_file(arguments) if name == "read_file" else await thread.call_tool(name, arguments)
            new.append({"role": "tool", "tool_call_id": call["id"], "content": output})


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("model")
    parser.add_argument("task")
    parser.add_argument("--context-window", type=int, default=32_000)
    options = parser.parse_args()
    key = os.environ.get("OPENAI_API_KEY")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with (
        Rethread.open() as rethread,
        httpx2.AsyncClient(base_url=options.url, headers=headers, timeout=300) as http,
    ):
        thread = rethread.thread(f"example-{uuid.uuid4().hex[:8]}", context_window=options.context_window)
        print(await run_agent(http, options.model, thread, options.task))


if __name__ == "__main__":
    asyncio.run(main())
