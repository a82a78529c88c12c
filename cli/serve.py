import click

from .running import run_async


@click.command()
@run_async
async def serve() -> None:
    """Run the MCP server on standard input and output."""
    from ..server.stdio import serve_stdio

    await serve_stdio()
