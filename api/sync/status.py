"""How far behind this machine is, and why. It asks the server nothing."""

import asyncio

from msgspec import Struct

from ...compaction.text import age
from ...storage.records import LOCAL_OWNER
from ..service import Service
from ..teams.remotes import outgrown_shares
from ..wording import listed, plural
from .attempts import Attempt, last_attempt
from .joining import projects_to_send
from .machine import outbox_of, read_link
from .membership import Choice, read_membership


class Status(Struct, frozen=True):
    url: str
    attempt: Attempt
    unsent: int  # changes
    unsent_forgettings: int
    projects_kept_here: list[str] | None  # None if all are sent
    edited_twice: list[tuple[str, str]]  # each note's path, and its thread's name
    outgrown_shares: str  # what to do about shared projects whose remote has changed

    @property
    def is_behind(self) -> bool:
        return bool(self.unsent or self.unsent_forgettings or self.attempt.fault or not self.attempt.level_at)

    @property
    def progress(self) -> str:
        level_at, counts = self.attempt.level_at, {"change": self.unsent, "forgetting": self.unsent_forgettings}
        waiting = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
        level = f"Last in step with {self.url} {age(level_at)}." if level_at else f"Not yet in step with {self.url}."
        return " ".join(filter(None, (level, f"Waiting to be sent: {waiting or 'nothing'}.", self.attempt.fault)))

    @property
    def notes_to_check(self) -> str:
        commands = [f'rethread notes history "{path}" --thread "{thread}"' for path, thread in self.edited_twice]
        return f"Edited on two machines at once, with every version kept:{listed(commands)}" if commands else ""


async def sync_status(service: Service) -> Status:
    store, membership = service.store, read_membership(service.folder)
    link, chosen = await read_link(store), membership.projects
    outbox = outbox_of(store, link, Choice(service.folder, chosen))
    return Status(
        membership.url,
        last_attempt(service.folder),
        await asyncio.to_thread(outbox.count_after, link.sent),
        len(await store.links.forget_keys(LOCAL_OWNER) - set(link.forget_keys)),
        None if chosen is None else [one.name for one in await projects_to_send(service) if one.name not in chosen],
        await store.notes.edited_twice(LOCAL_OWNER),
        await outgrown_shares(service, LOCAL_OWNER, link.shared),
    )
