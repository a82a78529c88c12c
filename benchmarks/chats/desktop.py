"""An MCP client under Claude Desktop's name, which passes on a trial's calls. It ends with the chat, or when idle."""

import asyncio
import json
import os
import re
import socket
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters, types

from rethread.storage.database import DATABASE_FILE

from .relay import SOCKET

_IDLE_SECONDS = 240
_STORE = Path("store")


async def serve(listener: socket.socket) -> None:
    environment = {"RETHREAD_HOME": str(_STORE.resolve())}
    server = StdioServerParameters(
        command=str(Path(sys.executable).with_name("rethread")), args=["serve"], env=environment
    )
    async with Client(server, client_info=types.Implementation(name="claude-ai", version="0.1.0")) as client:
        while True:
            try:
                connection, _ = await asyncio.to_thread(listener.accept)
            except TimeoutError:
                listener.close()
                return
            with connection, connection.makefile(encoding="utf-8") as stream:
                if not (request := json.load(stream)):
                    listener.close()
                    connection.sendall(b"{}")
                    return
                answer = await (_call(client, **request) if "tool" in request else _open_chat(client, **request))
                connection.sendall(json.dumps(answer).encode())


async def _call(client: Client, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    result = await client.call_tool(tool, arguments)
    return {"text": "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))}


async def _open_chat(client: Client, others: list[tuple[float, str]]) -> dict[str, Any]:
    return {
        "others": [await _save_other(client, hours_ago, text) for hours_ago, text in others],
        "instructions": client.instructions,
        "tools": [(tool.name, tool.description, tool.input_schema) for tool in (await client.list_tools()).tools],
    }


async def _save_other(client: Client, hours_ago: float, text: str) -> str:
    saved = await _call(client, "write_note", {"path": "checkpoint.md", "text": text})
    [name] = set(re.findall(r'thread="(.*?)"', saved["text"]))
    shift = (3600 * hours_ago, name)
    with closing(sqlite3.connect(_STORE / DATABASE_FILE, timeout=60)) as database, database:
        database.execute("UPDATE threads SET updated_at = updated_at - ? WHERE name = ?", shift)
        database.execute(
            "UPDATE notes SET at = at - ? WHERE thread_id = (SELECT id FROM threads WHERE name = ?)", shift
        )
    return name


def main() -> None:
    Path(SOCKET).unlink(missing_ok=True)
    with socket.create_server(SOCKET, family=socket.AF_UNIX) as listener:  # pyright: ignore[reportArgumentType]
        listener.settimeout(_IDLE_SECONDS)
        if os.fork() == 0:
            asyncio.run(serve(listener))


if __name__ == "__main__":
    main()
