"""`read_history`."""

from ...compaction.recap.ranges import cut_to, shares_of
from ...compaction.text import byte_length, head_bytes
from ...storage.errors import RethreadError
from ...storage.items import Selection
from ...storage.records import Item, Span, Thread
from ..calls.call import Call
from ..history.items import bounds_around, find_item, page_of
from ..history.notices import Notices
from ..window.recap import recap_of
from ..wording import item_heading, notice_line
from .arguments import ItemId, Offset, Positive
from .reply import Reply, paged

_HEADING_BYTES = 70
_CONTINUATION_BYTES = 50  # around the call
_MOST_ITEMS = 400


async def read_history(
    call: Call,
    reply: Reply,
    id: ItemId | None = None,
    to_id: ItemId | None = None,
    around: Offset | None = None,
    offset: Offset = 0,
    limit: Positive | None = None,
    window: Positive | None = None,
) -> str:
    if id is None:
        if to_id or around or offset or limit:
            raise RethreadError("`to_id`, `around`, `offset` and `limit` need an `id`. For a recap, leave them out.")
        return (await recap_of(call, reply.room, window))[0] if call.thread else await reply.without_thread()
    if window:
        raise RethreadError("`window` narrows a recap. Drop it, or drop `id`.")
    if to_id is not None and to_id < id:
        raise RethreadError(f"`to_id` ({to_id}) comes before `id` ({id}). Swap them.")
    if sum((to_id is not None, bool(around), bool(offset))) > 1:
        raise RethreadError("Give one of `to_id`, `around` and `offset`: a range, neighbours, or a part of one item.")
    item, thread = await find_item(call, id)
    if around:
        first, last = await bounds_around(call.access, thread, id, id, min(around, _MOST_ITEMS))
        return await _read_range(call, reply, thread, first, last, limit)
    if to_id is not None:
        return await _read_range(call, reply, thread, id, to_id, limit)
    return await _read_one(call, reply, item, thread, offset, limit)


def _place(call: Call, thread: Thread) -> str:
    return "" if call.thread and call.thread.id == thread.id else f', thread "{thread.name}"'


async def _read_one(call: Call, reply: Reply, item: Item, thread: Thread, offset: int, limit: int | None) -> str:
    text = item.text
    if offset > len(text):
        raise RethreadError(f"`offset` is {offset:,}, but #{item.id} has {len(text):,} characters. Use a smaller one.")
    notice = notice_line(await Notices(call).about(item))

    def with_body(body: str) -> str:
        end = offset + len(body)
        extent = "" if len(body) == len(text) else f", characters {offset}-{end} of {len(text)}"
        rest = reply.show("read_history", id=item.id, offset=end, limit=limit)
        ending = f"\n[{len(text) - end:,} more characters. Continue: {rest}]" if end < len(text) else ""
        return f"{item_heading(item)}{_place(call, thread)}{extent}{notice}\n{body}{ending}"

    wanted = text[offset : offset + min(limit or reply.room, reply.room)]
    return with_body(head_bytes(wanted, reply.room - byte_length(with_body("")) - 20) or wanted[:1])


async def _read_range(call: Call, reply: Reply, thread: Thread, first: int, last: int, limit: int | None) -> str:
    items, _ = await page_of(call, [Span(thread)], Selection.between(first, last), _MOST_ITEMS + 1)
    place = _place(call, thread).removeprefix(", ")
    longest = reply.show("read_history", id=last, to_id=last, limit=limit)
    room = reply.room - _CONTINUATION_BYTES - byte_length(place + longest)
    shares = shares_of(items, room - _HEADING_BYTES * len(items))
    notices, blocks, used = Notices(call), [], 0
    for item, share in zip(items[:_MOST_ITEMS], shares, strict=False):
        heading = item_heading(item) + notice_line(await notices.about(item))
        body = cut_to(item, min(share, limit or share, room - byte_length(heading) - 2))
        blocks.append(f"{heading}\n{body}")
        if (used := used + byte_length(blocks[-1])) > room:
            break

    def resume(shown: int) -> str:
        return reply.show("read_history", id=items[shown].id, to_id=last, limit=limit)

    return paged(place, blocks, reply.room, resume, more=len(blocks) < len(items))
