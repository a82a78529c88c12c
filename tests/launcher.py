"""Starting the command. Imports are most of a short run, so on Linux it is forked from a process that has done them."""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
import time
from functools import cache
from importlib import import_module

from tests.postgres import STORES, url_for

COMMAND = [sys.executable, "-m", "rethread.cli"]
PACKAGES = [f"rethread.{name}" for name in ("storage", "compaction", "clients", "api", "server", "cli")]


def start(*arguments, cwd=None, env=None, **options):
    """The command in a process of its own, with a pipe of text for each stream."""
    arguments, env = list(map(str, arguments)), dict(os.environ if env is None else env)
    if STORES and "RETHREAD_HOME" in env:
        env["RETHREAD_DATABASE_URL"] = url_for(env["RETHREAD_HOME"])
    needs_new_interpreter = options or any(name.startswith(("PYTHON", "LANG", "LC_")) for name in env)
    if sys.platform == "linux" and not needs_new_interpreter:
        return Forked(arguments, cwd or os.curdir, env)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *arguments], cwd=cwd, env=env, encoding="utf-8", **pipes, **options)


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, cwd, env):
        (input_end, stdin), (stdout, output_end), (stderr, error_end) = (multiprocessing.Pipe(False) for _ in range(3))
        with input_end, output_end, error_end, stdin, stdout, stderr:
            ends = (input_end, output_end, error_end)
            self._process = _fork_server().Process(target=_run, args=(arguments, cwd, env, ends))
            self._process.start()
            self.stdin, self.stdout, self.stderr = map(_stream, (stdin, stdout, stderr))
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self._process.exitcode is None:
            raise subprocess.TimeoutExpired(COMMAND, timeout)
        return self._process.exitcode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for stream in (self.stdin, self.stdout, self.stderr):
            stream.close()
        self.wait()


def _stream(end):
    return os.fdopen(os.dup(end.fileno()), "r" if end.readable else "w", encoding="utf-8")


@cache
def _fork_server():
    found = (pkgutil.walk_packages(import_module(package).__path__, f"{package}.") for package in PACKAGES)
    names = [module.name for modules in found for module in modules if not module.name.endswith("__main__")]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", *names])  # each child imports the script that started the tests
    return context


def _run(arguments, cwd, env, ends):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    for number, end in enumerate(ends):
        with end:
            os.dup2(end.fileno(), number)
    sys.stdin = os.fdopen(0, encoding="utf-8", errors="surrogateescape", newline="\n")
    sys.stdout = os.fdopen(1, "w", encoding="utf-8")
    sys.stderr = os.fdopen(2, "w", buffering=1, encoding="utf-8")
    sys.argv = ["rethread", *arguments]
    import_module("rethread.cli").main()
