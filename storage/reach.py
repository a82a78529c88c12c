"""Which threads a caller may read and write. To a store that is `within` a reach, no others exist."""

import os

from msgspec import Struct

from .database import literal
from .records import TEAMMATE, Thread, column
from .remotes import remote_of
from .teams.names import folder_name
from .teams.rows import readable_by


class Reach(Struct, frozen=True, kw_only=True):
    """All of an owner's threads, or else a project's and one more, with their ancestors and subagents.

    The copies that the owner's `teams` have of teammates' threads read as the owner's, and cannot be written.
    """

    owner: str
    is_narrow: bool = False
    project: str = ""
    thread: str = ""
    teams: tuple[str, ...] = ()

    @property
    def threads(self) -> str:
        """What a query reads in place of the table `threads`."""
        return f"({' UNION ALL '.join(filter(None, (self._own(), self._copies())))}) AS threads"

    @property
    def copies(self) -> str:
        """The same, with only teammates' threads. Empty if there can be none."""
        return (copies := self._copies()) and f"({copies}) AS threads"

    def _copies(self) -> str:
        if not self.teams or (self.is_narrow and not self.project):
            return ""
        owner = f"CAST({literal(self.owner)} AS TEXT) AS owner"
        fields = ", ".join(owner if name == "owner" else column(name) for name in Thread.__struct_fields__)
        in_project = f" AND {in_same_project(self.owner, self.project, with_copies=True)}" if self.is_narrow else ""
        return f"SELECT {fields} FROM threads WHERE threads.{readable_by(self.owner, self.teams)}{in_project}"

    def _own(self) -> str:
        conditions = [f"owner = {literal(self.owner)}"]
        if self.is_narrow:
            # The project is tested first, so that a look-up seldom has to list the families.
            in_project = [in_same_project(self.owner, self.project)] if self.project else []
            starts = " UNION ".join(
                f"SELECT id FROM threads WHERE {conditions[0]} AND {start}"
                for start in (*in_project, f"name = {literal(self.thread)}")
            )
            families = f"""id IN (WITH RECURSIVE
                past (id) AS ({starts} UNION SELECT parent_id FROM threads JOIN past USING (id)),
                family (id) AS (
                    SELECT id FROM past
                    UNION SELECT threads.id FROM threads JOIN family ON parent_id = family.id
                    WHERE relation = 'subagent'
                ) SELECT id FROM family)"""
            conditions.append(f"({' OR '.join([*in_project, families])})")
        return f"SELECT * FROM threads WHERE {' AND '.join(conditions)}"


def in_same_project(owner: str, project: str, *, with_copies: bool = False) -> str:
    """The condition on `threads` for those of a folder, and of the clones of any remote that it has or had."""
    if with_copies and project:  # whose project is a remote, or for lack of one a name
        is_copy = f"substr(name, 1, {len(TEAMMATE)}) = '{TEAMMATE}'"
        by_name = f"{is_copy} AND remote = '' AND project = {literal(folder_name(project))}"
        return f"({in_same_project(owner, project)} OR remote = {literal(project)} OR ({by_name}))"
    in_folder = f"project = {literal(project)}"
    # From each remote to the next, so that the folder's threads are not all read.
    after = f"SELECT min(remote) FROM threads WHERE owner = {literal(owner)} AND {in_folder} AND remote >"
    earlier = f"""WITH RECURSIVE remotes (known) AS ({after} '' UNION SELECT ({after} known) FROM remotes)
        SELECT known FROM remotes WHERE known IS NOT NULL"""
    if remote := remote_of(project):
        return f"({in_folder} OR remote IN ({earlier} UNION SELECT {literal(remote)}))"
    is_elsewhere = project and not os.path.lexists(project)  # then only its threads tell its remote
    return f"({in_folder} OR remote IN ({earlier}))" if is_elsewhere else in_folder
