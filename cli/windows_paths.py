"""Windows' shells leave `~` and wildcards to the program. Click would expand them in every argument, queries too."""

import glob
import os
from pathlib import Path

import click


def expand_path_parameters(command: click.Command) -> None:
    for parameter in command.params:
        if isinstance(parameter.type, click.Path):
            parameter.callback = _expanded
    for subcommand in command.commands.values() if isinstance(command, click.Group) else ():
        expand_path_parameters(subcommand)


def _expanded(
    _context: click.Context, _parameter: click.Parameter, value: Path | tuple[Path, ...] | None
) -> Path | tuple[Path, ...] | None:
    if isinstance(value, tuple):
        return tuple(match for path in value for match in _matches(path))
    if value is None:
        return None
    first, *others = _matches(value)
    if others:
        raise click.BadParameter(f"{value} matches more than one path.")
    return first


def _matches(pattern: Path) -> list[Path]:
    path = os.path.expanduser(pattern)  # noqa: PTH111 - Path's raises on an unknown user
    matches = [] if os.path.lexists(path) else sorted(glob.glob(path, recursive=True))  # noqa: PTH207 - may be absolute
    return [Path(match) for match in matches or [path]]
