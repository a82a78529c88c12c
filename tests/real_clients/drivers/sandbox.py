"""A place where a real client can do no harm: a scratch HOME, a cleared environment and no network but loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from copy import copy
from pathlib import Path

import psutil

from tests.agents import COMMAND
from tests.vocabulary import install_vocabulary

# Runs inside the namespace. It hands over a listening socket, and holds the namespace until its input ends.
_HOLDER = """
import socket, subprocess, sys
subprocess.run([sys.argv[1], "link", "set", "lo", "up"], check=True)
routes = subprocess.run([sys.argv[1], "-o", "link", "show", "up"], capture_output=True, check=True).stdout
assert len(routes.splitlines()) == 1, routes
channel, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0), backlog=64)
socket.send_fds(channel, [b"."], [listener.fileno()])
channel.recv(1)
"""


class UnavailableError(Exception):
    """This machine lacks something that a real-client run needs."""


def find_program(name):
    """In the folders that TEST_CLIENTS_PATH lists. A client on the ordinary PATH is of no known version."""
    if found := shutil.which(name, path=os.environ.get("TEST_CLIENTS_PATH", "")):
        return found
    raise UnavailableError(f"`{name}` is not in TEST_CLIENTS_PATH; `. .ci/clients` installs it")


def _system_program(name):
    if found := shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin"):
        return found
    raise UnavailableError(f"a private network needs Linux and `{name}`")


class Sandbox:
    def __init__(self, root):
        unshare, nsenter, ip = map(_system_program, ("unshare", "nsenter", "ip"))
        self._furnish(root)
        self._started = []
        is_root = os.getuid() == 0
        self._channel, theirs = socket.socketpair()
        with theirs:
            holder = [unshare, "-n" if is_root else "-rn", sys.executable, "-IS", "-c", _HOLDER, ip]
            self._holder = subprocess.Popen(holder, stdin=theirs, stderr=subprocess.PIPE, text=True, env={})
        _, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        if not descriptors:
            self._channel.close()
            raise UnavailableError(f"cannot make a network namespace: {self._holder.communicate()[1][-300:]}")
        self.listener = socket.socket(fileno=descriptors[0])  # inside the namespace, for the scripted model
        as_user = [] if is_root else ["--user", "--preserve-credentials"]
        self._enter = [nsenter, f"--target={self._holder.pid}", "--net", *as_user, "--"]

    def _furnish(self, root):
        self.root, self.home, self.project = Path(root), Path(root, "user home"), Path(root, "project")
        for folder in (self.home, self.project, self.root / "tmp"):
            folder.mkdir(parents=True)
        self.store = install_vocabulary(self.home / "rethread data")
        self.env = {
            "PATH": f"{os.environ.get('TEST_CLIENTS_PATH', '')}:{os.environ['PATH']}".strip(":"),
            "HOME": str(self.home),
            "TMPDIR": str(self.root / "tmp"),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }

    def another_machine(self, root):
        """With a HOME, a project and a store of its own, on the same network. It ends with this one."""
        other = copy(self)
        other._furnish(root)
        return other

    def start(self, *command, env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "cwd": self.project, "encoding": "utf-8", **options}
        command = [*self._enter, *map(str, command)]
        self._started.append(subprocess.Popen(command, env=self.env | (env or {}), start_new_session=True, **options))
        return self._started[-1]

    def run(self, *command, check=True, input=None, timeout=90, **options):
        """Run a command to its end, and return its output and errors as one text."""
        process = self.start(
            *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        )
        output, _ = process.communicate(input, timeout)
        assert not check or process.returncode == 0, output
        return output

    def rethread(self, *arguments, **options):
        """Only this command is told where the store is: set-up has to pass that on to the server and the hooks."""
        return self.run(*COMMAND, *arguments, env={"RETHREAD_HOME": str(self.store)}, **options)

    def survivors(self, seconds=5):
        """The command lines of the processes in the sandbox that do not end within that time."""
        _, alive = psutil.wait_procs(self._processes(), timeout=0)
        deadline = time.monotonic() + seconds
        while alive and time.monotonic() < deadline:
            psutil.wait_procs(alive, timeout=0.05)
            alive = self._processes()
        return [" ".join(process.cmdline()) for process in alive]

    def _processes(self):
        """Whatever is in our namespace was started by us."""
        namespace, found = Path(f"/proc/{self._holder.pid}/ns/net").readlink(), []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if pid != self._holder.pid and Path(f"/proc/{pid}/ns/net").readlink() == namespace:
                    found.append(psutil.Process(pid))
        return found

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes():
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL)
        for process in self._started:
            with suppress(OSError), process:
                pass
        self.listener.close()
        self._channel.close()
        self._holder.communicate()
