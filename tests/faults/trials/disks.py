"""A tiny disk in a private mount namespace, which can be filled, or made read-only even for root."""

import os
import shutil
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from tests.agents import COMMAND, Agent

SIZE = 16_000_000


class Disk:
    def __init__(self, holder, mount_point):
        self._inside = ["nsenter", f"--target={holder}", "--user", "--mount", "--preserve-credentials"]
        self._mount_point = mount_point
        self._environment = {**os.environ, "RETHREAD_HOME": str(mount_point / "store")}
        self.path = Path(f"/proc/{holder}/root{mount_point}")  # the way in from outside the namespace

    def fill(self, leaving=0):
        assert shutil.disk_usage(self.path).total < 2 * SIZE
        with (self.path / "filler").open("wb", buffering=0) as filler:
            with suppress(OSError):
                filler.write(bytes(2 * SIZE))
            filler.truncate(filler.tell() - leaving)

    def free(self):
        (self.path / "filler").unlink()

    def remount(self, mode):
        subprocess.run([*self._inside, "mount", "-o", f"remount,bind,{mode}", self._mount_point], check=True)

    def rethread(self, *arguments):
        command = [*self._inside, *COMMAND, *arguments]
        return subprocess.run(command, env=self._environment, capture_output=True, encoding="utf-8", timeout=120)

    @asynccontextmanager
    async def connect(self, **defaults):
        """A client of a server whose store is on this disk."""
        program, *arguments = *self._inside, *COMMAND, "serve"
        async with Client(StdioServerParameters(command=program, args=arguments, env=self._environment)) as client:
            yield Agent(client, **defaults)


@contextmanager
def small_disk(mount_point):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs Linux's unshare and nsenter")
    mount_point.mkdir()
    script = f'mount -t tmpfs -o size={SIZE} small "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount_point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system allows no private mounts")
        yield Disk(holder.pid, mount_point)
