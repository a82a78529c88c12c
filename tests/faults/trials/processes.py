"""Trials with several processes on one store, and with kills. Each raises if anything is lost or doubled."""

import asyncio
import json
import os
import random
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from rethread.api.service import open_service
from rethread.storage.bodies import unpack
from rethread.storage.records import LOCAL_OWNER
from rethread.storage.search.folder import open_snapshot
from rethread.storage.search.query import Search
from tests.agents import COMMAND
from tests.conftest import KEPT_VARIABLES

_MARK = re.compile(r"<\w+ \w+ \d+>")
_ACKNOWLEDGEMENT = re.compile(rf"({_MARK.pattern}) (\S+)\n")
_SECONDS_TO_LEAVE = 60


@contextmanager
def running(command, store):
    environment = {name: os.environ[name] for name in KEPT_VARIABLES if name in os.environ}
    environment |= {"HOME": str(store), "USERPROFILE": str(store), "RETHREAD_HOME": str(store)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(list(map(str, command)), cwd=Path(__file__).parents[3], env=environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def worker(store, *arguments):
    return running([sys.executable, "-m", "tests.faults.trials.worker", *arguments], store)


def importer(store, transcripts):
    return running([*COMMAND, "import", transcripts], store)


def output_of(process):
    output, errors = process.communicate()
    assert (process.returncode, errors) == (0, ""), errors
    return output


def query(store, sql):
    with closing(sqlite3.connect(f"{(store / 'rethread.db').as_uri()}?mode=ro", uri=True)) as connection:
        return connection.execute(sql).fetchall()


def imported(store):
    """What was imported, apart from the ids, which depend on the order."""
    items = (
        "SELECT name, items.window, role, kind, tool, rewound, body FROM items JOIN threads ON threads.id = thread_id"
    )
    return Counter(map(hash, query(store, f"{items} WHERE mode = 'followed'")))


def import_alone(store, transcripts):
    started = time.monotonic()
    with importer(store, transcripts) as process:
        output_of(process)
    return time.monotonic() - started


def passages(store):
    [index] = (store / "index").iterdir()
    return open_snapshot(index, None).searcher.num_docs


async def check_marks(store, acknowledged):
    """Open the store as the next start would: each acknowledged mark is there once, and so is any other."""
    async with open_service(store) as service:
        assert await service.index.update() == 0
        found = await service.index.search(Search(text="<user ", owner=LOCAL_OWNER, exact=True, limit=10**6))
    fed = "SELECT id FROM threads WHERE mode = 'fed'"
    bodies = query(
        store,
        f"SELECT body FROM items WHERE kind = 'message' AND thread_id IN ({fed}) UNION ALL SELECT body FROM notes",
    )
    stored = Counter(unpack(body) for (body,) in bodies)
    assert not set(acknowledged) - set(stored), "lost"
    assert set(stored.values()) == {1}, "doubled"
    asked = [mark for mark in stored if mark.startswith("<user ")]
    answered = [mark.replace("assistant", "user") for mark in stored if mark.startswith("<assistant ")]
    assert sorted(asked) == sorted(answered), "half a batch"
    assert sorted(hit.found.text for hit in found.hits if _MARK.fullmatch(hit.snippet)) == sorted(asked), "unindexed"
    [(windows, *parts)] = query(
        store,
        f"""SELECT (SELECT count(*) FROM windows WHERE thread_id IN ({fed})),
        (SELECT total(window - 1) FROM threads WHERE mode = 'fed'),
        (SELECT count(*) FROM notes WHERE path = 'checkpoint.md'),
        (SELECT count(*) FROM items WHERE kind = 'hint' AND thread_id IN ({fed}))""",
    )
    assert parts == [windows] * 3, "half a compaction"
    log = query(store, "SELECT size, length(body) FROM notes WHERE path = 'log.md' ORDER BY version")
    assert not log or log[-1][0] == sum(length for _, length in log), "an append overwrote another"
    assert query(store, "PRAGMA integrity_check") == [("ok",)]


async def check_index(store):
    """The index has just the passages of one that is built afresh."""
    kept = passages(store)
    (store / "index").rename(store / "earlier index")
    async with open_service(store) as service:
        await service.index.update()
    assert passages(store) == kept


async def crowd(folder, transcripts, writers, rounds):
    """Write from many processes while an import runs. Gives the seconds of each write, the import, and all."""
    store, started = folder / "crowded", time.monotonic()

    async def finish(process):
        return await asyncio.to_thread(output_of, process), time.monotonic() - started

    with ExitStack() as stack:
        processes = [stack.enter_context(importer(store, transcripts))]
        processes += [stack.enter_context(worker(store, "writes", f"w{n}", 0, rounds)) for n in range(writers)]
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(processes)))  # no pipe may fill
        (_, import_seconds), *results = await asyncio.gather(*map(finish, processes))
    acknowledged = dict(_ACKNOWLEDGEMENT.findall("".join(output for output, _ in results)))
    assert len(acknowledged) == 3 * writers * rounds
    await check_marks(store, acknowledged)
    await check_index(store)
    import_alone(folder / "alone", transcripts)
    assert imported(store) == imported(folder / "alone")
    return sorted(map(float, acknowledged.values())), import_seconds, max(seconds for _, seconds in results)


async def kill_workers(store, work, kills, seed=0):
    """Kill a busy process again and again. Gives the number of acknowledged writes."""
    chance, acknowledged = random.Random(seed), []
    for kill in range(kills):
        with worker(store, work, work, kill * 10**6, (kill + 1) * 10**6) as process:
            output = process.stdout.readline()
            await asyncio.sleep(chance.uniform(0, 0.3))
            assert process.poll() is None, process.stderr.read()
            process.kill()
            acknowledged += dict(_ACKNOWLEDGEMENT.findall(output + process.stdout.read()))
        await check_marks(store, acknowledged)
    await check_index(store)
    return len(acknowledged)


def kill_import(process):
    """Kill it alone, and see its helpers leave by themselves. Gives their number."""
    helpers = []
    with suppress(psutil.NoSuchProcess):
        psutil.Process(process.pid).suspend()  # so that it starts none unseen
        helpers = psutil.Process(process.pid).children(recursive=True)
    process.kill()
    process.wait()
    assert_gone(helpers)
    return len(helpers)


def assert_gone(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + _SECONDS_TO_LEAVE
    while (left := list(filter(is_alive, processes))) and time.monotonic() < deadline:
        psutil.wait_procs(left, timeout=0.05)
    for process in left:
        process.kill()
    assert not left, "a process outlived its parent"


def kill_imports(folder, transcripts, kills, seed=0):
    """Kill imports between making the store and ending. Counts the kills, and those that left a helper."""
    chance, counts = random.Random(seed), Counter()
    clean = folder / "clean"
    seconds = import_alone(clean, transcripts)
    while counts["kills"] < kills:
        store = Path(tempfile.mkdtemp(dir=folder), "store")
        with importer(store, transcripts) as process:
            while process.poll() is None and not store.exists():
                time.sleep(0.001)
            with suppress(subprocess.TimeoutExpired):
                process.wait(chance.uniform(0, seconds))
            if process.poll() is None:
                counts.update(kills=1, helpers=kill_import(process))
            else:
                seconds *= 0.8
        import_alone(store, transcripts)
        assert imported(store) == imported(clean)
        assert passages(store) == passages(clean)
        shutil.rmtree(store, ignore_errors=True)  # tantivy's reader may still be making its lock file
    return counts


def try_limits(folder, side, names):
    """Each case's name and timings, from a process under the caps."""
    with running([sys.executable, "-m", "tests.faults.trials.limits", folder, side, *names], folder) as process:
        return [json.loads(line) for line in output_of(process).splitlines()]
