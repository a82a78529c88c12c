"""Notes as resources, which a user can attach to a chat by hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote

from mcp import MCPError, types

from ..api import RethreadError
from ..api.calls.access import Access
from ..api.calls.opening import open_call
from ..api.history.notes import notes_of, open_note
from ..api.history.threads import recent_threads
from ..api.wording import notice_line
from ..compaction.text import age, one_line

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


async def list_notes(access: Access) -> types.ListResourcesResult:
    """The newest notes of the latest threads. Any other can be read by its address."""
    latest, _ = await recent_threads(access, _THREADS_LISTED, project=None)
    threads, narrowed = {thread.id: thread for thread in latest}, access.limit_notice and f". {access.limit_notice}"
    notes = await notes_of(access, latest, _NOTES_LISTED)
    resources = [
        types.Resource(
            uri=f"{_PREFIX}{quote(thread.name, safe='')}/{quote(note.path)}",
            name=f"{one_line(thread.title or thread.name)}: {note.path}",
            description=f'Thread "{thread.name}", {age(note.at)}{narrowed}{notice_line(notice)}',
            mime_type=_MEDIA_TYPE,
            size=note.size,
        )
        for note, notice in notes
        if (thread := threads[note.thread_id])
    ]
    return types.ListResourcesResult(resources=resources)


async def list_templates(_context: object, _params: object) -> types.ListResourceTemplatesResult:
    note = types.ResourceTemplate(uri_template=f"{_PREFIX}{{thread}}/{{+path}}", name="note", mime_type=_MEDIA_TYPE)
    return types.ListResourceTemplatesResult(resource_templates=[note])


async def read_note(access: Access, uri: str) -> types.ReadResourceResult:
    name, _, path = uri.removeprefix(_PREFIX).partition("/")
    if not uri.startswith(_PREFIX) or not name:
        raise RethreadError(f"A note's address is {_PREFIX}THREAD/PATH.")
    note = await open_note(await open_call(access, unquote(name)), unquote(path))
    contents = types.TextResourceContents(uri=uri, mime_type=_MEDIA_TYPE, text=note.text + notice_line(note.notice))
    return types.ReadResourceResult(contents=[contents])
