"""Running Rethread and its peer, each with a scratch HOME and nothing of the user's environment."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from msgspec import Struct

_SAMPLE_SECONDS = 0.05


class Server:
    """A bare JSON-RPC client, so that a time is the server's and not that of a client library."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._calls = 0
        client = {"name": "benchmark", "version": "1"}
        self._request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")

    def call(self, tool: str, /, **arguments: object) -> str:
        result = self._request("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            raise RuntimeError(result["content"][0]["text"])
        return result["content"][0]["text"]

    def timed(self, tool: str, /, **arguments: object) -> tuple[float, str]:
        """The milliseconds that a call took, and its reply."""
        started = time.perf_counter()
        reply = self.call(tool, **arguments)
        return (time.perf_counter() - started) * 1000, reply

    def _request(self, method: str, **parameters: object) -> Any:
        self._calls += 1
        self._send(id=self._calls, method=method, params=parameters)
        while (message := json.loads(self._output.readline())).get("id") != self._calls:
            pass
        return message["result"]

    def _send(self, **message: object) -> None:
        self._input.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._input.flush()


class Program(Struct, frozen=True):
    importer: list[str]
    server: list[str]
    environment: dict[str, str]
    store: Path

    def import_all(self) -> float:
        """The seconds that importing everything under HOME took."""
        started = time.perf_counter()
        subprocess.run(self.importer, env=self.environment, check=True, capture_output=True)
        return time.perf_counter() - started

    def peak_import_bytes(self) -> int:
        """The most resident memory that the import's processes held together."""
        peak = 0
        with psutil.Popen(self.importer, env=self.environment, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(True))))
                time.sleep(_SAMPLE_SECONDS)
        if process.returncode:
            raise RuntimeError("The import failed.")
        return peak

    @contextmanager
    def serving(self) -> Iterator[Server]:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(self.server, env=self.environment, **pipes) as process:
            yield Server(process)


def rethread(home: Path, *paths: Path, python: str = sys.executable) -> Program:
    command, store = [python, "-P", "-m", "rethread.cli"], home / "rethread"
    environment = _environment(home, RETHREAD_HOME=str(store))
    return Program([*command, "import", *map(str, paths)], [*command, "serve"], environment, store)


def magpie(home: Path, venv: Path) -> Program:
    """Its keyword mode, the default. With no network it fetches no embedding model, which would slow its import."""
    offline = ["unshare", "--map-root-user", "--net"] if sys.platform == "linux" else []
    command = [*offline, str(venv / "bin" / "magpie-search")]
    server = [*offline, str(venv / "bin" / "magpie-search-mcp")]
    return Program([*command, "index"], server, _environment(home, HF_HUB_OFFLINE="1"), home / ".magpie-search")


def magpie_version(venv: Path) -> str:
    [found] = venv.glob("lib/*/site-packages/magpie_search-*.dist-info")
    return found.stem.partition("-")[2]


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _environment(home: Path, **more: str) -> dict[str, str]:
    return {"HOME": str(home), "PATH": os.defpath, **more}
