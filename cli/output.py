"""Printing. Stored text goes through `visible`, in a pipe too, since a pipe usually ends on a terminal."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import click

_CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
_COLOURS_AND_RETURNS = r"\x1b\[[0-9;:]{0,60}m|\r(?=\n)"
_SIZE_UNITS = ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"))

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with stored text exactly as it is.")


def visible(text: str) -> str:
    """Without a log's colour codes, and with every other control character but tab and newline spelled out."""
    return re.sub(_CONTROL, lambda match: ascii(match[0])[1:-1], re.sub(_COLOURS_AND_RETURNS, "", text))


def styled(text: str, **style: Any) -> str:
    """Stored text, made visible. `click.echo` drops the style unless it writes to a terminal."""
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return click.style(visible(text), **style) if style and text and not is_plain else visible(text)


def remark(text: str) -> None:
    """On standard error, to keep it out of pipes."""
    if text:
        click.echo(styled(text, dim=True), err=True)


def to_json(value: object) -> str:
    import msgspec

    # JSON itself escapes only the first 32 control characters.
    return re.sub(_CONTROL, lambda match: f"\\u{ord(match[0]):04x}", msgspec.json.encode(value).decode())


def echo_json(value: object) -> None:
    click.echo(to_json(value))


def echo_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Aligned under headings on a terminal; in a pipe, one row a line with tabs between."""
    cells = [[" ".join(visible(cell).split()) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        click.echo("".join("\t".join(row) + "\n" for row in cells), nl=False)
        return
    widths = [*(max(map(len, column)) for column in zip(headings, *cells, strict=True))][:-1]
    for row in [headings, *cells] if cells else []:
        first, *rest = (cell.ljust(width) for cell, width in zip(row, [*widths, 0], strict=True))
        if row is headings:
            click.echo(styled("  ".join([first, *rest]), dim=True))
        else:
            click.echo("  ".join([styled(first, fg="cyan"), *rest]))


def size(count: int) -> str:
    return next((f"{count / unit:.1f} {name}" for unit, name in _SIZE_UNITS if count >= unit), f"{count} B")
