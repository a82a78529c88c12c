"""Running the library's coroutines from a command."""

from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, ParamSpec

import click

from ..storage.errors import RethreadError
from .output import visible

Arguments = ParamSpec("Arguments")


def run_async(body: Callable[Arguments, Coroutine[Any, Any, None]]) -> Callable[Arguments, None]:
    """Make a coroutine function a command's body, with refusals shown as errors."""

    @wraps(body)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        import asyncio

        try:
            asyncio.run(body(*args, **kwargs))
        except RethreadError as error:
            raise click.ClickException(visible(str(error))) from None

    return run
