"""Starting the server as a client would, for `doctor`."""

import os
import tempfile
import time

import anyio
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client

from ..api.admin.doctor import Finding
from ..api.service import DATABASE_VARIABLE
from ..clients.config.files import Installation

_SECONDS = 30


async def check_handshake(installation: Installation) -> Finding:
    started, server = time.monotonic(), StdioServerParameters(**installation.server)
    server.env = {**(server.env or {}), DATABASE_VARIABLE: os.environ.get(DATABASE_VARIABLE, "")}
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            with anyio.fail_after(_SECONDS):
                async with Client(stdio_client(server, log)) as client:
                    tools = (await client.list_tools()).tools
                    seconds = time.monotonic() - started
                    result = await client.call_tool("list_history", {"scope": "all", "limit": 1})
        except Exception as error:
            log.seek(0)
            reason = [type(error).__name__, *log.read().strip().splitlines()][-1]
            return Finding("server", "broken", f"It gave no handshake: {reason}.", "Reinstall Rethread.")
    if result.is_error:
        reason = " ".join(block.text for block in result.content if isinstance(block, types.TextContent))
        return Finding("server", "broken", "It starts, but a call fails.", reason)
    return Finding("server", "ok", f"It offered {len(tools)} tools after {seconds:.1f} s, and answered a call.")
