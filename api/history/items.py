"""Reading stored items: one, or a page of them, for the tools, the command and the viewer alike."""

from collections.abc import AsyncIterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import LARGEST_ID, Item, Kind, Role, Span, Thread
from ..calls.access import Access, NotFound
from ..calls.call import Call
from ..wording import who
from .notices import Notices

_ITEMS_AT_ONCE = 200


class ItemView(Struct, frozen=True):
    id: int
    thread: str
    window: int
    role: Role
    kind: Kind
    tool: str | None
    label: str
    at: float
    size: int
    failed: bool
    rewound: bool
    text: str
    is_cut: bool  # there is more text than this
    caveat: str  # says that the item shows work that was called off


async def find_item(call: Call, item_id: int) -> tuple[Item, Thread]:
    if item := await call.store.items.get(item_id):
        known = next((span.thread for span in call.lineage if span.thread.id == item.thread_id), None)
        if thread := known or await call.store.threads.get(item.thread_id):
            return item, thread
    raise NotFound(f"There is no item #{item_id}. Take ids from search_history or list_history.")


async def bounds_around(access: Access, thread: Thread, first: int, last: int, around: int) -> tuple[int, int]:
    """A range of the thread's ids, widened by so many items each side."""
    items, own = access.store.items, [Span(thread)]
    before = await items.select_ids(own, Selection(before=first), limit=around, newest_first=True)
    after = await items.select_ids(own, Selection(after=last), limit=around)
    return min([first, *before]), max([last, *after])


async def page_of(
    call: Call,
    past: Sequence[Span],
    selection: Selection,
    limit: int,
    *,
    newest_first: bool = False,
    cursor: tuple[int, int] | None = None,
) -> tuple[list[Item], bool]:
    """Items, and whether more follow. `cursor` is the thread's id and the item's on which the page before ended."""
    select, items = call.store.items.select, []
    if cursor:
        place = next((number for number, span in enumerate(past) if span.thread.id == cursor[0]), None)
        if place is None:
            raise RethreadError("That `cursor` is from another thread. Copy the call as given, or drop it.")
        onward = replace(selection, **{"before" if newest_first else "after": cursor[1]})
        items = await select([past[place]], onward, limit=limit + 1, newest_first=newest_first)
        past = past[place + 1 :] if newest_first else past[:place]
    items += await select(past, selection, limit=limit + 1 - len(items), newest_first=newest_first)
    return items[:limit], len(items) > limit


async def items_between(
    call: Call, thread: Thread, first: int = 1, last: int = LARGEST_ID - 1
) -> AsyncIterator[ItemView]:
    """Whole and in order, a few at a time."""
    notices, more = Notices(call), True
    while more:
        items, more = await page_of(call, [Span(thread)], Selection.between(first, last), _ITEMS_AT_ONCE)
        for item in items:
            yield await view_item(item, thread, notices)
            first = item.id + 1


async def view_item(item: Item, thread: Thread, notices: Notices, characters: int | None = None) -> ItemView:
    """With only so many `characters` of its text, if that is given."""
    text = item.text if characters is None else item.head(characters + 1)
    return ItemView(
        id=item.id,
        thread=thread.name,
        window=item.window,
        role=item.role,
        kind=item.kind,
        tool=item.tool,
        label=who(item),
        at=item.at,
        size=item.size,
        failed=bool(item.failed),
        rewound=bool(item.rewound),
        text=text[:characters],
        is_cut=characters is not None and len(text) > characters,
        caveat=await notices.about(item),
    )
