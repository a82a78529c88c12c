"""Use Rethread from any MCP client: feed a thread, reset its window, and look something up.

python examples/mcp_client.py
"""

import asyncio
import sys
import tempfile
from typing import Any

from mcp import Client, StdioServerParameters


async def main() -> None:
    with tempfile.TemporaryDirectory() as store:
        server = StdioServerParameters(
            command=sys.executable, args=["-m", "rethread.cli", "serve"], env={"RETHREAD_HOME": store}
        )
        async with Client(server) as client:

            async def call(tool: str, **arguments: Any) -> None:
                result = await client.call_tool(tool, {"thread": "release", **arguments})
                print(f"> {tool}\n{result.content[0].text}\n")

            messages = [
                {"role": "user", "content": "Cut the 2.4 release, and tell me before you publish it."},
                {"role": "tool", "content": "build passed; artefact checksum 9f2c41d7"},
            ]
            await call("append_history", messages=messages, key="turn-1")
            await call("compact", strategy="reset", note="The build passed. Next: write the release notes.")
            await call("search_history", query="artefact checksum")


if __name__ == "__main__":
    asyncio.run(main())
