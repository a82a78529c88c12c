"""Carrying out what a client plans for its files: show, back up, write."""

import difflib
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from ...clients import CLIENTS
from ...clients.base import Client, Setup
from ...clients.config.files import Installation, OwnFile, PlannedFile
from ...storage.errors import RethreadError
from ...storage.redaction import redact
from ..drafts import replacing
from ..folders import data_folder

MOST_CONFIG_BYTES = 5_000_000


class Change(Struct, frozen=True):
    """None stands for no file."""

    path: Path
    before: str | None
    after: str | None
    is_own: bool

    @property
    def verb(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "change"

    @property
    def diff(self) -> list[str]:
        """The changed lines alone, and redacted, since the file may hold another server's secrets."""
        before, after = ((text or "").splitlines() for text in (self.before, self.after))
        lines = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
        return [line[0] + redact(line[1:])[0] for line in lines if line[0] != "@"]


def this_installation(*, reset: bool = False) -> Installation:
    home = data_folder()
    moved = {name: os.environ[name] for client in CLIENTS for name in client.setup.variables if os.environ.get(name)}
    env = {"RETHREAD_HOME": str(home), **{name: str(Path(value).absolute()) for name, value in moved.items()}}
    # Clients start us in the user's project, and -P keeps its modules from shadowing ours.
    return Installation((sys.executable, "-P", "-m", "rethread.cli"), home, env, reset)


def configurable_clients() -> list[Client]:
    return [client for client in CLIENTS if type(client.setup) is not Setup]


def check_lasting(prefix: Path) -> None:
    """`uvx` and `pipx run` keep their environments in a folder that is tagged as a cache."""
    if any((folder / "CACHEDIR.TAG").is_file() for folder in prefix.parents):
        raise RethreadError(
            f"This copy of Rethread runs from a cache ({prefix}), which may be emptied at any time. Install it for "
            "good, with `uv tool install` or `pipx install`, then run `rethread setup`."
        )


def changes_for(client: Client, installation: Installation, *, remove: bool = False) -> list[Change]:
    """Raises before anything is written, so a client is set up whole or not at all."""
    changes = (_change(planned, remove) for planned in client.setup.plan(installation))
    return [change for change in changes if change.after != change.before]


def _change(planned: PlannedFile, remove: bool) -> Change:
    before = read_config(planned.path)
    return Change(planned.path, before, planned.edited(before, remove=remove), isinstance(planned, OwnFile))


def read_config(path: Path) -> str | None:
    try:
        if path.stat().st_size > MOST_CONFIG_BYTES:
            raise ValueError(f"it is larger than {MOST_CONFIG_BYTES:,} bytes")
        return path.read_bytes().decode("utf-8")
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        reason = "it is not UTF-8" if isinstance(error, UnicodeError) else getattr(error, "strerror", error)
        raise RethreadError(f"{path} was left alone: {reason}. Correct that, then try again.") from error


def apply(changes: Iterable[Change]) -> list[Path]:
    """Make the changes, and return the backups of the user's files."""
    changes, backups = list(changes), []
    for change in changes:
        if read_config(change.path) != change.before:
            raise RethreadError(f"{change.path} has just been changed by another program. Try again.")
        if change.before is not None and not os.access(change.path, os.W_OK):
            raise RethreadError(f"{change.path} is read-only. Make it writable, then try again.")
    for change in changes:
        try:
            if change.before is not None and not change.is_own:
                backups.append(_back_up(change.path))
            _write(change)
        except OSError as error:
            raise RethreadError(
                f"Cannot write {change.path}: {error.strerror}. Correct that, then try again."
            ) from error
    return backups


def _back_up(path: Path) -> Path:
    backup = path.with_name(f"{path.name}.{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}.bak")
    return Path(shutil.copy2(path, backup))


def _write(change: Change) -> None:
    if change.after is None:  # only a file that is wholly ours
        change.path.unlink()
        ours = takewhile(lambda folder: "rethread" in folder.parts[-2:], change.path.parents)
        with suppress(OSError):  # at the first that is not empty
            for folder in ours:
                folder.rmdir()
        return
    path = change.path.resolve()  # a link into the user's dotfiles stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, data_folder()) as draft:
        draft.write_bytes(change.after.encode())
        if change.before is not None:
            shutil.copymode(path, draft)


def configured_as(client: Client) -> tuple[Installation, list[Change]] | None:
    """The mode that a client was set up in, and what it lacks of that now. None if it holds nothing of ours."""
    modes = [this_installation(reset=reset) for reset in (False, True)[: 1 + client.setup.can_reset]]
    if not changes_for(client, modes[0], remove=True):
        return None
    candidates = [(mode, changes_for(client, mode)) for mode in modes]
    return min(candidates, key=lambda candidate: sum(len(change.diff) for change in candidate[1]))
