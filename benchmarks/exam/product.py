"""What Rethread gives for a cut."""

import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from rethread.api import Rethread, Thread
from rethread.api.calls.access import Access
from rethread.api.capture.importing import find_sources, import_sources
from rethread.api.projects.opener import opener_of
from rethread.api.projects.project import Project
from rethread.api.service import Service, open_service
from rethread.storage.records import LOCAL_OWNER

from ..semantic import copy_model
from .cuts import Cut, ExamError, read


@asynccontextmanager
async def _new_service() -> AsyncIterator[Service]:
    """Out of reach of the user's own settings and transcripts."""
    with (
        TemporaryDirectory() as home,
        patch.dict(os.environ, HOME=home, USERPROFILE=home, clear=True),
        chdir(home),
    ):
        async with open_service(Path(home, "store")) as service:
            yield service


@asynccontextmanager
async def stored(cut: Cut, model: Path | None = None) -> AsyncIterator[Thread]:
    """The cut as the only thread of a new store."""
    async with _new_service() as service:
        if cut.definition.kind == "chat":
            thread = Rethread(service).thread(cut.name)
            await thread.append(json.loads(cut.transcript.read_bytes()))
        else:
            thread = Rethread(service).thread(await _import(service, cut.transcript))
        if model:
            copy_model(model, service.folder)
            await service.index.embed()
        yield thread


async def _import(service: Service, transcript: Path) -> str:
    report = await import_sources(service, find_sources([transcript]))
    threads = list((await service.store.threads.get_many(report.thread_ids)).values())
    if len(threads) != 1:
        raise ExamError(f"Rethread should read one thread from {transcript}, but reports: {report}")
    return threads[0].name


async def collect_openers(cuts: list[Cut]) -> None:
    for cut in cuts:
        branch, _, started_at = read(cut.folder / "start.txt").partition(" ")
        async with _new_service() as service:
            await import_sources(service, find_sources([cut.transcript]))
            [(project, *_)] = await service.store.threads.counts(LOCAL_OWNER)
            with patch("time.time", lambda at=float(started_at): at):  # so that ages are as they were then
                opener = await opener_of(Project(Access(service), project), branch)
                [name] = re.findall(r'read_history\(thread="(.*)"\)$', opener)
                recap = await Rethread(service).thread(name).call_tool("read_history")
        cut.put_arm("opener", opener)
        cut.put_arm("opener+call", f"{opener}\n\n{recap}")


async def collect(cuts: list[Cut]) -> None:
    for cut in cuts:
        async with stored(cut) as thread:
            hint, recap = await thread.call_tool("thread_hint"), await thread.call_tool("read_history")
        for reply in (hint, recap):
            if reply.startswith("Error:"):  # kept in the arm, since it is what a model would get
                print(f"{cut.name}: {reply.splitlines()[0]}")
        cut.put_arm("hint", hint)
        cut.put_arm("hint+recap", f"{hint}\n\n{recap}")
        if summary := cut.arms().get("summary"):
            cut.put_arm("summary+hint", f"{summary}\n\n{hint}")
