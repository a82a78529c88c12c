"""A thread as a series of windows, and how full each grew."""

from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from ...storage.errors import RethreadError
from ...storage.items import Sample, WindowExtent
from ...storage.records import LARGEST_ID
from ..calls.call import Call
from .threads import ThreadView, view_threads

_POINTS_A_WINDOW = 80
_BYTES_A_TOKEN = 4


class WindowView(Struct, frozen=True):
    number: int
    strategy: str | None  # of the compaction that opened it
    started_at: float
    items: int
    first_item: int | None
    last_item: int | None
    tokens: int | None  # in use when it ended, or last reported if it is still open

    @property
    def ids(self) -> tuple[int, int]:
        """The first and the last. Nothing lies between those of an empty window."""
        return self.first_item or 1, self.last_item or 0


class Outline(Struct, frozen=True):
    thread: ThreadView
    parent: ThreadView | None
    children: list[ThreadView]
    context_window: int | None
    windows: list[WindowView]
    warning: str


class Curve(Struct, frozen=True):
    window: int
    points: list[Sample]
    is_estimate: bool  # drawn from the items' sizes, because the client reported no totals


async def windows_of(call: Call, first: int = 1, last: int = LARGEST_ID) -> list[WindowView]:
    store, thread = call.store, call.lineage[0].thread
    extents = {extent.number: extent for extent in await store.items.extents(thread.id, first, last)}
    openings = {window.number: window for window in await store.threads.windows(thread)}
    windows = []
    for number in sorted(number for number in {*extents, *openings, thread.window} if first <= number <= last):
        extent, opening, ending = extents.get(number), openings.get(number), openings.get(number + 1)
        windows.append(
            WindowView(
                number=number,
                strategy=opening and opening.strategy,
                started_at=extent.started_at if extent else opening.started_at if opening else thread.created_at,
                items=extent.items if extent else 0,
                first_item=extent and extent.first_item,
                last_item=extent and extent.last_item,
                tokens=ending.tokens_before if ending else thread.reported_tokens,
            )
        )
    return windows


async def find_window(call: Call, number: int) -> WindowView:
    if found := await windows_of(call, number, number):
        return found[0]
    first = (await windows_of(call))[0].number
    raise RethreadError(f"This thread has windows {first} to {call.lineage[0].thread.window}. Ask for one of those.")


async def outline(call: Call) -> Outline:
    thread, *parents = (span.thread for span in call.lineage[:2])
    own, *relatives = await view_threads(call.access, [thread, *parents, *await call.store.threads.children(thread)])
    return Outline(
        thread=own,
        parent=relatives[0] if parents else None,
        children=relatives[len(parents) :],
        context_window=thread.context_window,
        windows=await windows_of(call),
        warning=call.warning,
    )


async def curve(call: Call, window: WindowView) -> Curve:
    if not window.first_item or not window.last_item:
        return Curve(window.number, [], False)
    thread = call.lineage[0].thread
    extent = WindowExtent(window.number, window.items, window.first_item, window.last_item, window.started_at)
    samples = await call.store.items.samples(thread.id, extent, _POINTS_A_WINDOW)
    if reported := [sample for sample in samples if sample.tokens is not None]:
        return Curve(window.number, reported, False)
    # In proportion to the bytes so far, and ending on the window's total where that is known.
    bounds = [window.first_item - 1, *(sample.item for sample in samples)]
    sizes = list(accumulate(await call.store.items.sizes_between(thread.id, bounds)))
    rate = window.tokens / max(sizes[-1], 1) if window.tokens else 1 / _BYTES_A_TOKEN
    points = [replace(sample, tokens=round(size * rate)) for sample, size in zip(samples, sizes, strict=True)]
    return Curve(window.number, points, True)
