"""Where each thread has got to, which tells apart those that began alike."""

from ...storage.records import Span, Thread
from ...storage.threads import title_from
from ..calls.access import Access
from ..window.conversations import user_messages

_CHARACTERS_READ = 400


async def latest_words(access: Access, thread: Thread) -> str:
    """The start of the user's last message or, in a chat, of the latest note. Empty if the title says the same."""
    store, own = access.store, [Span(thread)]
    if thread.mode == "chat":
        texts = [await store.notes.text(note) for note in (await store.notes.current(own))[:1]]
    else:
        said = await store.items.select(own, user_messages(), limit=1, newest_first=True)
        texts = [item.head(_CHARACTERS_READ) for item in said]
    words = title_from("".join(texts))
    return words if words and words != thread.title else ""
