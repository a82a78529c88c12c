from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ..output import remark
from ..running import run_async

if TYPE_CHECKING:
    from ...server.viewer.keys import Keys


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="By default, the same one each time.")
@click.option("--open/--no-open", "opens", default=True, help="Open the page in a browser, or only print its address.")
def ui(port: int | None, opens: bool) -> None:
    """Follow agents, read their work and correct what they remember, in a local page."""
    import threading
    import webbrowser

    from ...server.viewer.app import serve_viewer

    def announce(address: str, keys: "Keys") -> None:
        click.echo(f"{address}#token={keys.token}")
        remark("Whoever has this address can read your history. Ctrl+C stops the viewer.")
        if opens:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[f"{address}#token={keys.ticket}"], daemon=True).start()

    with suppress(KeyboardInterrupt):
        run_async(serve_viewer)(port, announce)
