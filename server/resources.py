"""Notes as resources, which a user can attach to a chat by hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote

from mcp import MCPError, types

from ..api.call import Call
from ..api.reach import ONLY_PROJECT
from ..api.tools.notes import find_note
from ..api.views.caveats import Caveats
from ..compaction.text import age, one_line
from ..storage.errors import RethreadError

_PREFIX = "rethread://notes/"
_MEDIA_TYPE = "text/markdown"
_THREADS_LISTED = 50
_NOTES_LISTED = 100


@contextmanager
def refusals(code: int, data: object = None) -> Iterator[None]:
    try:
        yield
    except RethreadError as error:
        raise MCPError(code, str(error), data) from None


async def list_notes(call: Call) -> types.ListResourcesResult:
    """The newest notes of the latest threads. Any other can be read by its address."""
    threads = {thread.id: thread for thread in await call.store.threads.recent(call.owner, limit=_THREADS_LISTED)}
    narrowed = f". {ONLY_PROJECT}" if call.reach.is_narrow else ""
    resources = [
        types.Resource(
            uri=f"{_PREFIX}{quote(thread.name, safe='')}/{quote(note.path)}",
            name=f"{one_line(thread.title or thread.name)}: {note.path}",
            description=f'Thread "{thread.name}", {age(note.at)}{narrowed}',
            mime_type=_MEDIA_TYPE,
            size=note.size,
        )
        for note in (await call.store.notes.of_threads(threads))[:_NOTES_LISTED]
        if (thread := threads[note.thread_id])
    ]
    return types.ListResourcesResult(resources=resources)


async def list_templates(_context: object, _params: object) -> types.ListResourceTemplatesResult:
    note = types.ResourceTemplate(uri_template=f"{_PREFIX}{{thread}}/{{+path}}", name="note", mime_type=_MEDIA_TYPE)
    return types.ListResourceTemplatesResult(resource_templates=[note])


async def read_note(call: Call, uri: str) -> types.ReadResourceResult:
    name, _, path = uri.removeprefix(_PREFIX).partition("/")
    if not uri.startswith(_PREFIX) or not name:
        raise RethreadError(f"A note's address is {_PREFIX}THREAD/PATH.")
    await call.resolve(unquote(name))
    note = await find_note(call, unquote(path))
    text = await call.store.notes.text(note)
    caveat = await Caveats(call).about(note, text)
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=uri, mime_type=_MEDIA_TYPE, text=text + caveat)]
    )
