"""Joining a server, choosing what it gets, and leaving it."""

from collections import Counter
from contextlib import suppress

from msgspec import Struct

from ...storage.errors import RethreadError
from ...storage.records import LOCAL_OWNER
from ..service import Service
from .attempts import ATTEMPT_FILE
from .connection import check_url, connected
from .machine import drop_teammates, taking_turn
from .membership import MEMBERSHIP_FILE, Choice, Membership, project_name, read_membership, save_membership, time_after
from .messages import Request


class Project(Struct, frozen=True):
    name: str  # its remote, or else its folder. Empty for conversations that have neither
    threads: int
    size: int


async def projects_to_send(service: Service) -> list[Project]:
    """All but the excluded, largest first."""
    choice, threads, sizes = Choice(service.folder), Counter[str](), Counter[str]()
    for thread in filter(choice.allows, await service.store.threads.all()):
        threads[project_name(thread)] += thread.relation != "subagent"
        sizes[project_name(thread)] += thread.size
    return [Project(name, threads[name], size) for name, size in sizes.most_common()]


async def greet(url: str, token: str) -> Membership:
    """Check the address and the token. Nothing is sent or saved."""
    async with connected(url, token) as server:
        return Membership(url=check_url(url), token=token, owner=(await server.exchange(Request())).owner)


async def join(service: Service, membership: Membership) -> None:
    """With the same server and owner as before, only the token and the projects change."""
    async with taking_turn(service.folder):
        earlier = None
        with suppress(RethreadError):
            earlier = read_membership(service.folder)
        if earlier and (earlier.url, earlier.owner) == (membership.url, membership.owner):
            membership.is_joining = earlier.is_joining
        elif earlier:
            await _drop(service)
        membership.chosen_at = time_after(await service.store.threads.all())
        save_membership(service.folder, membership)


async def leave(service: Service) -> None:
    """Both sides keep what they have of the user's own."""
    async with taking_turn(service.folder):
        await _drop(service)


async def _drop(service: Service) -> None:
    await drop_teammates(service)
    await service.store.links.drop(LOCAL_OWNER)
    for name in (MEMBERSHIP_FILE, ATTEMPT_FILE):
        (service.folder / name).unlink(missing_ok=True)
