"""What a team's copies are called. The name of a thread, a project's note or a rule says who wrote it."""

import re
from pathlib import PureWindowsPath

from ..errors import RethreadError
from ..records import TEAMMATE, record_key

TEAM = "team:"  # starts the owner of a team's copies, and no other owner
RECEIVED = TEAM  # the owner of all copies on a member's machine

_LONGEST_NAME_BYTES = 200
_KEPT_CHARACTERS = 40


def author_called(owner: str) -> str:
    """An owner that an issuer names goes by its claim's value."""
    return re.sub(r"[^\w.@+-]", "_", owner.rpartition("=")[2])[:_KEPT_CHARACTERS]


def attributed(owner: str, name: str) -> str:
    start = f"{TEAMMATE}{author_called(owner)}/"
    return start + (name if len((start + name).encode()) <= _LONGEST_NAME_BYTES else f"{record_key(name):x}")


def author_of(name: str) -> str:
    """Empty for what is the user's own."""
    return name.removeprefix(TEAMMATE).partition("/")[0] if name.startswith(TEAMMATE) else ""


def check_own(name: str) -> None:
    if name.startswith(TEAMMATE):
        raise RethreadError(
            f"{name!r} names what a teammate shared, which can only be searched and read here. Nothing changed."
        )


def folder_name(project: str) -> str:
    """By which a project with no remote is known to the team."""
    return PureWindowsPath(project).name  # which reads either system's paths
