"""What Rethread gives for a cut."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from rethread.api import Rethread, Thread
from rethread.api.capture.importing import find_sources, import_sources
from rethread.api.service import Service, open_service

from ..semantic import copy_model
from .cuts import Cut, ExamError


@asynccontextmanager
async def stored(cut: Cut, model: Path | None = None) -> AsyncIterator[Thread]:
    """The cut as the only thread of a new store, out of reach of the user's own settings and transcripts."""
    with (
        TemporaryDirectory() as home,
        patch.dict(os.environ, HOME=home, USERPROFILE=home, clear=True),
        chdir(home),
    ):
        async with open_service(Path(home, "store")) as service:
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
