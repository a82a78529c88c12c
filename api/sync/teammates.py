"""Teammates' threads on their way to a member's machine. They travel apart from the owner's own, and one way only."""

import asyncio
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ...storage.archive.lines import Key, Line, ThreadLine
from ...storage.archive.outgoing import Outbox
from ...storage.archive.restoring import Restorer
from ...storage.changes import START, Position
from ...storage.records import record_key
from ...storage.store import Store
from ...storage.teams.copying import NO_LINK
from ...storage.teams.names import RECEIVED
from ..service import Service
from ..teams.catching_up import catch_up

_SECONDS_OF_COPYING = 5


class TeamPlace(Struct, frozen=True):
    """How far a machine has its teams' copies."""

    positions: dict[str, Key] = {}  # in each team's log
    stamp: Key = 0  # changes when any copy goes out of the member's reach. No server gives 0


class TeamNews(Struct, frozen=True):
    place: TeamPlace = TeamPlace()
    kept: list[Key] | None = None  # if the stamp changed, the keys of all the threads that the machine may hold
    lines: list[Line] = []
    has_more: bool = False
    shared: list[str] = []  # the member's own projects


async def team_news(service: Service, member: str, place: TeamPlace) -> TeamNews:
    """The server's side: a batch from one team."""
    rows = service.store.teams
    if not (teams := await rows.of(member)):
        stamp = _stamp([])
        return TeamNews(TeamPlace(stamp=stamp), kept=None if stamp == place.stamp else [])
    is_level = await catch_up(service, teams, _SECONDS_OF_COPYING, apart_from=member)
    positions, lines = {team: place.positions.get(team, START) for team in teams}, []
    behind = [(team, end) for team, _, end in await rows.standing(teams) if positions[team] < end]
    if behind:
        team, end = behind[0]  # the end comes first, so that no thread before it is newer than the keys
        keys = set(await rows.keys_readable(member, [team]))
        outbox = Outbox(service.store, team, NO_LINK, lambda thread: thread.key in keys)
        outgoing = await asyncio.to_thread(outbox.batch_after, Position(positions[team]), end)
        positions[team], lines, is_level = outgoing.end, outgoing.lines, is_level and not outgoing.has_more
    stamp = _stamp(await rows.standing(teams))
    kept = None if stamp == place.stamp else await rows.keys_readable(member, teams)
    shared = [share.project for share in await rows.shares(teams) if share.author == member]
    return TeamNews(TeamPlace(positions, stamp), kept, lines, has_more=not is_level or len(behind) > 1, shared=shared)


async def has_team_news(service: Service, member: str, place: TeamPlace) -> bool:
    rows = service.store.teams
    if teams := await rows.of(member):
        await catch_up(service, teams, _SECONDS_OF_COPYING, apart_from=member)
    standing = await rows.standing(teams)
    is_behind = any(place.positions.get(team, START) < end for team, _, end in standing)
    return is_behind or _stamp(standing) != place.stamp


def _stamp(standing: Iterable[tuple[str, str, Position]]) -> int:
    return record_key(*((team, generation) for team, generation, _ in standing))


async def take_news(store: Store, news: TeamNews) -> int:
    """The machine's side, in the transaction that saves the new place. Says how many records came."""
    lines = [replace(line, owner=RECEIVED) if isinstance(line, ThreadLine) else line for line in news.lines]
    if news.kept is not None:
        await store.teams.keep_received(kept := set(news.kept))
        lines = [line for line in lines if not isinstance(line, ThreadLine) or line.key in kept]
    restorer = Restorer(store, synced_past=store.tombstones.none())
    await restorer.apply(await asyncio.to_thread(restorer.prepare, lines))
    return restorer.restored.items + restorer.restored.notes + restorer.restored.decisions
