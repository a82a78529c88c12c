import gc

import click
from click.core import ParameterSource

from ..running import run_async

DEFAULT_PORT = 7337


@click.command(context_settings={"show_default": True})
@click.option("--http", is_flag=True, help="Serve streamable HTTP at /mcp. Every call needs a token.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="The address to listen on.")
@click.option("--port", default=DEFAULT_PORT, type=click.IntRange(0, 65535), metavar="PORT", help="0 takes a free one.")
@click.option("--public-url", metavar="URL", help="The address that people use. With it, clients can sign in by OAuth.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="A name that clients use, such as a proxy's.")
@click.option("--rate-limit", default=12_000, type=click.IntRange(1), metavar="N", help="Requests a minute, per token.")
@run_async
async def serve(
    http: bool, host: str, port: int, public_url: str | None, allow_host: tuple[str, ...], rate_limit: int
) -> None:
    """Run the MCP server, on standard input and output or over HTTP."""
    if http:
        from ...server.http import serve_http

        await serve_http(host, port, allow_host, rate_limit, public_url)
        return
    context = click.get_current_context()
    for name in context.params:
        if context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"--{name.replace('_', '-')} goes with --http.")
    gc.disable()  # nothing that is imported will become garbage, and the client is waiting
    from ...server.app import serve_stdio

    gc.freeze()
    gc.enable()
    await serve_stdio()
