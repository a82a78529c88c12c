"""Running the library's coroutines from a command."""

import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec

import click

from ..api import RethreadError
from .output import visible

Arguments = ParamSpec("Arguments")


def run_async(body: Callable[Arguments, Coroutine[Any, Any, None]]) -> Callable[Arguments, None]:
    """Make a coroutine function a command's body, with refusals and failures of the system shown as errors."""

    @wraps(body)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        import asyncio

        try:
            asyncio.run(body(*args, **kwargs))
        except RethreadError as error:
            raise click.ClickException(visible(str(error))) from None
        except BrokenPipeError:  # the reader has left, which click takes in silence
            raise
        except OSError as error:
            _drop_unwritable_output()
            reason = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
            raise click.ClickException(visible(f"{reason}. Any output is incomplete.")) from None

    return run


def _drop_unwritable_output() -> None:
    """Or Python would try it again on its way out, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()
