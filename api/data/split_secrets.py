"""A secret that only shows once text is appended to a note, when its first piece is already stored."""

import time

from msgspec.structs import replace

from ...storage.errors import RethreadError
from ...storage.forgetting.removal import Removal
from ...storage.redaction import redact, redact_across
from ..calls.call import Call
from ..sync.membership import has_joined
from .forget_requests import request_clearing

_EDGE_CHARACTERS = 4000
_SHORTEST_TELLING_PIECE = 8  # a shorter one turns up elsewhere by chance
_REWRITES_AN_HOUR = 3


async def clear_split_secret(call: Call, path: str, text: str) -> tuple[str, int, bool]:
    """What is left of the text to append, the number of secrets that it completes, and whether to wipe the files.

    A store that keeps secrets clears only the other machines, which may have been sent the first piece.
    """
    store = call.store
    if not store.packer.redacts and not has_joined(store.folder):
        return text, 0, False
    rest, completed, removal = await _find(call, path, text if store.packer.redacts else redact(text)[0])
    if removal:
        await request_clearing(store, [span.thread for span in call.lineage], removal)
    if not store.packer.redacts:
        for thread in removal.titled if removal else ():  # a title leaves again with every batch
            await store.threads.save(replace(thread, title=path))
        return text, 0, False
    if removal:
        await store.forgetting.remove(removal)
    return rest, completed, removal is not None


async def _find(call: Call, path: str, text: str) -> tuple[str, int, Removal | None]:
    store = call.store
    note = await store.notes.find(call.lineage, path)
    if not note or not redact_across([await store.notes.tail(note, _EDGE_CHARACTERS), text[:_EDGE_CHARACTERS]])[1]:
        return text, 0, None
    thread_ids = [span.thread.id for span in call.lineage]
    stored = await store.forgetting.note_parts(thread_ids)
    versions = {one: part for one, part in stored if (one.scope, one.path) == ("thread", path)}
    joined = {
        one: part if store.packer.redacts else redact(part)[0]
        for one, part in versions.items()
        if (one.thread_id, one.base) == (note.thread_id, note.base) and one.version <= note.version
    }
    (*parts, rest), secrets = redact_across([*joined.values(), text])
    cut = {one: part for one, part in zip(joined, parts, strict=True) if part != joined[one]}
    if not cut or (rest == text and not store.packer.redacts):  # there, one that an earlier append completed stays
        return rest, len(secrets), None
    _allow_rewrite(call)
    # An older version may end the same way, and a title, a hint or a call may quote it.
    telling = [piece for pieces in secrets for piece in pieces if len(piece) >= _SHORTEST_TELLING_PIECE]
    for secret in map("".join, secrets):
        for one, part in versions.items():
            if one not in joined and (piece := _piece_ending(part, secret)):
                cut[one] = part.removesuffix(piece)
                telling.append(piece)
    removal = Removal(cut_notes=cut)
    removal.titled = [
        span.thread for span in call.lineage if any(pieces[0][:4] in (span.thread.title or "") for pieces in secrets)
    ]
    async for item in store.forgetting.each_item(await store.forgetting.derived_items(thread_ids)):
        if item.kind != "summary" and any(piece in item.text for piece in telling):  # a summary is the only copy
            removal.quoting_items.append(item.id)
    return rest, len(secrets), removal


def _allow_rewrite(call: Call) -> None:
    """Clearing a stored piece rewrites the whole store, while every other owner's writes wait."""
    now = time.monotonic()
    recent = [at for at in call.access.rewrites.get(call.access.owner, ()) if now - at < 3600]
    if len(recent) >= _REWRITES_AN_HOUR:
        raise RethreadError(
            "Nothing was appended: the text would complete a secret that the note ends with. "
            "Leave the secret out, or start the text with a new line."
        )
    call.access.rewrites[call.access.owner] = [*recent, now]


def _piece_ending(text: str, secret: str) -> str:
    _, opening, rest = text.rpartition(secret[:_SHORTEST_TELLING_PIECE])
    piece = opening + rest
    return piece if len(piece) >= _SHORTEST_TELLING_PIECE and piece in secret else ""
