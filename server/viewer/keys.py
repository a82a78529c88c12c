"""The viewer's secrets."""

import secrets
from pathlib import Path

from filelock import FileLock

_USER = "viewer"
_SEAL_BYTES = 32


class Keys:
    def __init__(self, folder: Path) -> None:
        self.token = secrets.token_urlsafe(24)  # lasts as long as the process
        # It works once. It is for starting a browser, whose arguments other users of the machine can read.
        self.ticket = secrets.token_urlsafe(24)
        # Every answer has it and no request does, so a page can tell this run from whatever has the port afterwards.
        self.proof = secrets.token_urlsafe(24)
        # A page encrypts what was typed with it, so that only a later run's page can read that.
        self.seal = _lasting_key(folder / "viewer.key")

    async def authenticate(self, given: str) -> str | None:
        if secrets.compare_digest(given.encode(), self.ticket.encode()):
            self.ticket = self.token
            return _USER
        return _USER if secrets.compare_digest(given.encode(), self.token.encode()) else None


def _lasting_key(path: Path) -> bytes:
    with FileLock(path.with_suffix(".lock"), mode=0o600):
        path.touch(mode=0o600)
        if path.stat().st_size != _SEAL_BYTES:
            path.write_bytes(secrets.token_bytes(_SEAL_BYTES))
        return path.read_bytes()
