"""Reaching a trial's MCP client, which stays connected in the background so that a call need not start a server."""

import json
import socket
import subprocess
import sys
from contextlib import chdir, suppress
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
SOCKET = "relay"  # relative, since a socket's path must be short


def ask(folder: Path, **request: object) -> dict[str, Any]:
    try:
        return _exchange(folder, request)
    except (FileNotFoundError, ConnectionRefusedError):
        _launch(folder)
        return _exchange(folder, request)


def stop(folder: Path) -> None:
    with suppress(FileNotFoundError, ConnectionRefusedError):
        _exchange(folder, {})


def _exchange(folder: Path, request: dict[str, object]) -> dict[str, Any]:
    with chdir(folder), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        connection.sendall(json.dumps(request).encode())
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile(encoding="utf-8") as answer:
            return json.load(answer)


def _launch(folder: Path) -> None:
    """The launcher returns once the client listens. Nothing of the user's own environment reaches the server."""
    environment = {"HOME": str(folder), "PYTHONPATH": str(CHECKOUT)}
    with (folder / "server.log").open("a", encoding="utf-8") as log:
        subprocess.run(
            [sys.executable, "-m", f"{__package__}.desktop"],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            check=True,
        )
