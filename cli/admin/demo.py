import click

from ..running import run_async


@click.command()
@run_async
async def demo() -> None:
    """Watch an agent lose its window and recover. Uses a temporary store, and no model."""
    from .demo_script import play

    await play()
