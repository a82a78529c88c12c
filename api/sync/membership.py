"""Which server this machine has joined, and what the user lets it send. A hook imports this, so it stays light."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from ...storage.database.detached import start_detached
from ...storage.errors import RethreadError
from ...storage.records import LOCAL_OWNER, Thread
from ..projects.folders import is_excluded
from ..settings import load_settings

MEMBERSHIP_FILE = "sync.json"


class Membership(Struct, kw_only=True):
    """Kept beside the store and not in it, so that no backup holds the token, and none undoes a choice."""

    url: str
    token: str
    owner: str  # as the server knows the token
    projects: list[str] | None = None  # by `project_name`. None is all, with those that begin later
    chosen_at: float = 0
    is_joining: bool = True  # until it has learned what was forgotten before it joined

    def __repr__(self) -> str:
        return f"Membership({self.url!r})"


def has_joined(folder: Path) -> bool:
    return (folder / MEMBERSHIP_FILE).exists()


def read_membership(folder: Path) -> Membership:
    path = folder / MEMBERSHIP_FILE
    try:
        return msgspec.json.decode(path.read_bytes(), type=Membership)
    except FileNotFoundError:
        raise RethreadError("This machine has joined no server. `rethread sync URL` joins one.") from None
    except (OSError, ValueError):  # whose text could quote the token
        raise RethreadError(f"Cannot read {path}. Join again with `rethread sync URL`.") from None


def save_membership(folder: Path, membership: Membership) -> None:
    from ..drafts import replacing

    with replacing(folder / MEMBERSHIP_FILE, folder) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(membership)))


def project_name(thread: Thread) -> str:
    """The same for a repository's clones."""
    return thread.remote or thread.project


def new_remotes(threads: Iterable[Thread], projects: Collection[str], since: float) -> dict[str, float]:
    """The remotes that these projects have been given since then, each with the time of its first thread.

    The very same clone must have changed, since a folder may come to hold another repository. And the remote must be
    new to all threads, or it is another project of the user's.
    """
    found, met, latest = dict[str, float](), set(projects), dict[int, str]()
    for thread in sorted((one for one in threads if one.mode != "chat"), key=lambda one: one.created_at):
        name, former = project_name(thread), latest.get(thread.checkout)
        is_same_project = thread.checkout and (former in projects or former in found)
        if thread.remote and is_same_project and name not in met and thread.created_at > since:
            found[name] = thread.created_at
        met.add(name)
        latest[thread.checkout] = name
    return found


def time_after(threads: Iterable[Thread]) -> float:
    """Now, or when the last of them began if some machine's clock is ahead."""
    return max([time.time(), *(thread.created_at for thread in threads)])


class Choice:
    """Which threads may leave this machine."""

    def __init__(self, folder: Path, projects: list[str] | None = None) -> None:
        self._projects = projects
        self.exclude = load_settings(folder).privacy.exclude  # read anew: a server outlives a change of settings
        self._excluded: dict[str, bool] = {}

    def excludes(self, project: str) -> bool:
        if project not in self._excluded:
            self._excluded[project] = is_excluded(project, self.exclude)
        return self._excluded[project]

    def allows(self, thread: Thread) -> bool:
        is_chosen = self._projects is None or project_name(thread) in self._projects
        return is_chosen and thread.owner == LOCAL_OWNER and not self.excludes(thread.project)


def sync_elsewhere(folder: Path) -> None:
    """Start a sync that nobody waits for."""
    if has_joined(folder):
        with suppress(OSError):
            start_detached(str(__package__), folder)
