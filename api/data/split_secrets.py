"""A secret that only shows once text is appended to a note, when its first piece is already stored."""

import time

from msgspec.structs import replace

from ...storage.errors import RethreadError
from ...storage.forgetting.removal import Removal
from ...storage.redaction import EDGE_CHARACTERS, completes_secret, redact, redact_across
from ...storage.store import Store
from ..calls.call import Call
from .forget_requests import request_clearing, travelling
from .quotes import length_kept

_SHORTEST_TELLING_PIECE = 8  # a shorter one turns up elsewhere by chance
_REWRITES_AN_HOUR = 3


async def clear_split_secret(call: Call, path: str, text: str) -> tuple[str, int, bool]:
    """What is left of the text to append, the number of secrets that it completes, and whether to wipe the files.

    A store that keeps secrets keeps the first piece from leaving, and clears the machines that it has reached.
    """
    store = call.store
    rest, completed, removal = await _find(call, path, text if store.packer.redacts else redact(text)[0])
    if not removal:
        return (rest, completed, False) if store.packer.redacts else (text, 0, False)
    if store.packer.redacts or call.access.owner in await travelling(store):
        _allow_rewrite(call)
    await request_clearing(store, [span.thread for span in call.lineage], removal)
    if not store.packer.redacts:
        await _hold_back(store, path, removal)
        return text, 0, False
    await store.forgetting.remove(removal)
    return rest, completed, True


async def _hold_back(store: Store, path: str, removal: Removal) -> None:
    tails = {}
    for note, left in removal.cut_notes.items():
        part, _ = redact(await store.notes.text(replace(note, base=note.version)))
        tails[note] = len(part) - length_kept(part, left)
    await store.notes.mark_secret_tails(tails)
    for thread in removal.titled:
        await store.threads.save(replace(thread, title=path))


async def _find(call: Call, path: str, text: str) -> tuple[str, int, Removal | None]:
    store = call.store
    note = await store.notes.find(call.lineage, path)
    if not note or not completes_secret(await store.notes.tail(note, EDGE_CHARACTERS), text):
        return text, 0, None
    thread_ids = [span.thread.id for span in call.lineage]
    stored = await store.forgetting.note_parts(thread_ids)
    versions = {one: part if store.packer.redacts else redact(part)[0] for one, part in stored if one.scope == "thread"}
    joined = {
        one: part
        for one, part in versions.items()
        if (one.thread_id, one.path, one.base) == (note.thread_id, path, note.base) and one.version <= note.version
    }
    (*parts, rest), secrets = redact_across([*joined.values(), text])
    cut = {one: part for one, part in zip(joined, parts, strict=True) if part != joined[one]}
    if not cut or (rest == text and not store.packer.redacts):  # there, one that an earlier append completed stays
        return rest, len(secrets), None
    # An older version, or the note before a renaming, may end the same way, and a title, a hint or a call may quote it.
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
