"""Replacing a file in one step."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file that only the user can read, which takes the path's place once it is whole and on disk."""
    draft = path.with_name(f".rethread-{secrets.token_hex(4)}.part")
    draft.touch(mode=0o600, exist_ok=False)
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
