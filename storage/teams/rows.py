"""Who is in which team, what they share, and which of the copies still stand."""

import secrets
from collections.abc import Iterable

from msgspec import Struct

from ..changes import Position
from ..database import IN_LIST, Database, as_json, literal
from ..records import columns
from .names import RECEIVED, TEAM

# Of a copy in `threads`. It is asked at every read, so a forgetting hides the copy before anyone has deleted it.
_STANDS = """SELECT 1 FROM team_copies JOIN shares ON shares.id = share_id
    JOIN threads AS original ON original.id = original_id
    WHERE team_copies.thread_id = threads.id
    AND shares.project = coalesce(nullif(original.remote, ''), original.project)
    AND losses_seen = coalesce((SELECT losses FROM thread_losses WHERE thread_losses.thread_id = original_id), 0)"""
_ADD_SHARE = "INSERT INTO shares (team, author, project, position, first_project, began_at)"


class Share(Struct, frozen=True):
    id: int
    team: str
    author: str
    project: str  # its remote, or else the author's folder
    position: Position  # in the author's log, up to which it is copied
    first_project: str  # which it was shared as, before any change of its remote
    began_at: float


def readable_by(member: str, teams: Iterable[str]) -> str:
    """The condition on `threads` for the copies that a member of those teams may read."""
    if (teams := list(teams)) == [RECEIVED]:
        return f"owner = {literal(RECEIVED)}"
    return f"owner IN ({', '.join(map(literal, teams))}) AND EXISTS ({_STANDS} AND author != {literal(member)})"


class Teams:
    def __init__(self, database: Database) -> None:
        self._db = database

    async def of(self, member: str) -> tuple[str, ...]:
        """Asked on every request and never cached, so that leaving holds at once."""
        rows = await self._db.few_rows("SELECT team FROM team_members WHERE member = ? ORDER BY team", member)
        return tuple(team for (team,) in rows)

    async def members(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for team, member in await self._db.rows("SELECT team, member FROM team_members ORDER BY team, member"):
            found.setdefault(team, []).append(member)
        return found

    async def add_member(self, team: str, member: str) -> None:
        await self._db.write("INSERT INTO team_members VALUES (?, ?) ON CONFLICT DO NOTHING", member, team)

    async def remove_member(self, team: str, member: str) -> None:
        """And all that they shared with it."""
        async with self._db.transaction():
            await self._db.write("DELETE FROM team_members WHERE member = ? AND team = ?", member, team)
            await self._db.write("DELETE FROM shares WHERE author = ? AND team = ?", member, team)
            await self.drop_stale(team, wipes=False)

    async def shares(self, teams: Iterable[str], *, only_behind: bool = False) -> list[Share]:
        behind = "AND position < (SELECT max(id) FROM changes WHERE owner = author)" * only_behind
        sql = f"SELECT {columns(Share)} FROM shares WHERE team {IN_LIST} {behind} ORDER BY id"
        return [Share(*row) for row in await self._db.few_rows(sql, as_json(teams))]

    async def share(self, team: str, author: str, project: str, began_at: float) -> None:
        await self._db.write(f"{_ADD_SHARE} VALUES (?, ?, ?, 0, ?, ?)", team, author, project, project, began_at)

    async def extend(self, share: Share, remote: str, began_at: float) -> None:
        """To its project's new remote, unless it has ended or that is shared already."""
        same = """SELECT team, author, CAST(? AS TEXT), 0, first_project, CAST(? AS DOUBLE PRECISION)
            FROM shares WHERE id = ?"""
        await self._db.write(f"{_ADD_SHARE} {same} ON CONFLICT DO NOTHING", remote, began_at, share.id)

    async def unshare(self, share: Share, *, since: float = 0) -> None:
        """Under every remote that its project has had since then."""
        async with self._db.transaction():
            sql = "DELETE FROM shares WHERE author = ? AND team = ? AND first_project = ? AND began_at >= ?"
            await self._db.write(sql, share.author, share.team, share.first_project, since)
            await self.drop_stale(share.team, wipes=False)

    async def advance(self, share: Share, position: Position) -> bool:
        """False if it has ended, or moved since it was read."""
        sql = "UPDATE shares SET position = ? WHERE id = ? AND position = ? RETURNING id"
        return bool(await self._db.write(sql, position, share.id, share.position))

    async def losses(self, author: str) -> dict[int, int]:
        """How often each thread that has had something forgotten has."""
        sql = "SELECT thread_id, losses FROM thread_losses CROSS JOIN threads ON threads.id = thread_id WHERE owner = ?"
        return dict(await self._db.rows(sql, author))

    async def first_uncopied(self, share: Share, thread_ids: Iterable[int]) -> Position | None:
        """The first change of those of these threads that have no copy."""
        sql = f"""SELECT min((SELECT min(id) FROM changes WHERE thread_id = threads.id)) FROM threads WHERE id {IN_LIST}
            AND NOT EXISTS (SELECT 1 FROM team_copies WHERE share_id = ? AND original_id = threads.id)"""
        return await self._db.value(sql, as_json(thread_ids), share.id)

    async def wordings(self, author: str, rule_ids: Iterable[str]) -> list[Position]:
        """The changes by which those rules were proposed."""
        sql = f"""SELECT changes.id FROM decisions CROSS JOIN changes ON changes.thread_id = decisions.thread_id
            WHERE target {IN_LIST} AND scope = 'project' AND proposed AND text != ''
            AND +owner = ? AND changes.kind = 'decision' AND first_id = decisions.id ORDER BY 1"""
        return [position for (position,) in await self._db.rows(sql, as_json(rule_ids), author)]

    async def add_copy(self, share: Share, name: str, original_id: int, losses: int) -> None:
        sql = """INSERT INTO team_copies SELECT id, ?, ?, ? FROM threads WHERE owner = ? AND name = ?
            ON CONFLICT DO NOTHING"""
        await self._db.write(sql, share.id, original_id, losses, share.team, name)

    async def keys_readable(self, member: str, teams: Iterable[str]) -> list[int]:
        rows = await self._db.rows(f"SELECT key FROM threads WHERE {readable_by(member, teams)} ORDER BY key")
        return [key for (key,) in rows]

    async def standing(self, teams: Iterable[str]) -> list[tuple[str, str, Position]]:
        """Each team with its generation, which changes when it loses a copy, and the end of its log."""
        sql = """SELECT coalesce((SELECT generation FROM owners WHERE name = ?1), ''),
            coalesce((SELECT max(id) FROM changes WHERE owner = ?1), 0)"""
        return [(team, *await self._db.look_up(sql, team)) for team in teams]

    async def with_copies(self) -> list[str]:
        sql = "SELECT DISTINCT owner FROM threads WHERE substr(owner, 1, ?) = ? AND owner != ?"
        return [team for (team,) in await self._db.rows(sql, len(TEAM), TEAM, RECEIVED)]

    async def drop_stale(self, team: str, author: str | None = None, *, wipes: bool = True) -> bool:
        """Delete the copies that no longer stand. What is left of their originals is then copied anew.

        When a share ends, the originals stay in the store. So no wipe is needed, for which all writers would wait.
        """
        chosen = "owner = ?"
        if author:
            chosen = f"""+owner = ? AND id IN (
                SELECT thread_id FROM shares JOIN team_copies ON share_id = shares.id WHERE author = {literal(author)}
            )"""
        async with self._db.transaction():
            sql = f"SELECT id FROM threads WHERE {chosen} AND NOT EXISTS ({_STANDS})"
            if ids := [thread_id for (thread_id,) in await self._db.rows(sql, team)]:
                shares = f"SELECT share_id FROM team_copies WHERE thread_id {IN_LIST}"
                await self._db.write(f"UPDATE shares SET position = 0 WHERE id IN ({shares})", as_json(ids))
                await self._drop(team, ids, wipes=wipes)
            return bool(ids)

    async def keep_received(self, keys: Iterable[int]) -> int:
        """On a machine, delete all other copies, and say how many there were."""
        rows, kept = await self._db.rows("SELECT id, key FROM threads WHERE owner = ?", RECEIVED), set(keys)
        if ids := [thread_id for thread_id, key in rows if key not in kept]:
            await self._drop(RECEIVED, ids, wipes=True)
        return len(ids)

    async def _drop(self, team: str, ids: list[int], *, wipes: bool) -> None:
        """As a forgetting does, but with no tombstone, since they may be shared again."""
        async with self._db.transaction():
            await self._db.write(f"DELETE FROM threads WHERE id {IN_LIST}", as_json(ids))
            await self._db.write(
                "INSERT INTO owners VALUES (?1, 0, ?2) ON CONFLICT (name) DO UPDATE SET generation = ?2",
                team,
                secrets.token_hex(8),
            )
            await self._db.write(
                "UPDATE state SET generation = lower(hex(randomblob(8))), unwiped = unwiped OR ?", wipes
            )
