"""Where Codex keeps its rollouts."""

import os
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from ..folders import UUID, chosen_folder

_FOLDERS = ("sessions", "archived_sessions")


def codex_home() -> Path:
    return chosen_folder("CODEX_HOME", ".codex")


def rollouts(folder: Path, part: str = "") -> Iterator[Path]:
    """The rollouts under a folder that have `part` in their name."""
    for parent, _, names in os.walk(folder):
        for name in names:
            if part in name and name.startswith("rollout-") and name.endswith((".jsonl", ".jsonl.zst")):
                yield Path(parent, name)


def all_rollouts(home: Path, part: str = "") -> list[Path]:
    found = (path for name in _FOLDERS for path in rollouts(home / name, part))
    return sorted(found, key=_age_order)


def of_thread(thread_id: str, near: Path | None = None) -> list[Path]:
    """A thread's files, oldest first: in the Codex home that holds `near`, else beside it."""
    if not UUID.fullmatch(thread_id):
        return []
    if near is None:
        return all_rollouts(codex_home(), thread_id)
    home = next((folder.parent for folder in near.parents[:4] if folder.name in _FOLDERS), None)
    return all_rollouts(home, thread_id) if home else sorted(rollouts(near.parent, thread_id), key=_age_order)


def started_lately(thread_id: str) -> list[Path]:
    home, today = codex_home(), date.today()
    days = (home / f"sessions/{day:%Y/%m/%d}" for day in (today - timedelta(days=1), today))
    return sorted((path for day in days for path in rollouts(day, thread_id)), key=_age_order)


def _age_order(path: Path) -> tuple[str, str]:
    """A revert's file adds a newer, time-ordered id to the thread's."""
    thread, _, revert = path.name.partition(".")[0].partition("_")
    return revert, thread
