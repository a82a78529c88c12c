"""Serving one client over standard input and output."""

from mcp.server.stdio import stdio_server

from .app import create_server


async def serve_stdio() -> None:
    server = create_server()
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
