"""One pass over a text finds the cues, such as `ghp_` or `password`. Patterns run only at those."""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from . import assignments, colours, logins, private_keys, protocols, providers
from .cues import CueSearch, search_for
from .names import Secrecy, secrecy_of
from .rules import Finder, Secret, before, regex
from .values import Setting, is_secret, looks_random

_STRETCH = 1 << 16  # cues are listed a stretch at a time, which bounds their memory
_LONGEST_CUE = 64
_SHORTEST_TEXT = 8  # that can hold a cue and a secret, as `psk=` and four letters do
_FURTHEST_READ = 10_000  # from its cue, by a finder that finds nothing
_CROWDED = _STRETCH // 100  # cues in a stretch
_MOST_PASSES = 8  # real text needs two; the limit keeps time linear on any text


def redact(text: str) -> tuple[str, int]:
    """The text with a marker such as `[redacted: github token]` for each secret, and their number."""
    if len(text) < _SHORTEST_TEXT:
        return text, 0
    count = 0
    # A marker changes what stands beside it, so only a pass that finds nothing proves the text clean.
    for _ in range(_MOST_PASSES):
        if not (secrets := find_secrets(text)):
            break
        text = _mark(text, secrets)
        count += len(secrets)
    return text, count


def redact_value(value: Any) -> Any:
    """A JSON value without the secrets in its strings and keys, or under keys that name one."""
    return _redact_member("", value)


def redact_across(parts: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """The parts of one text, with each secret's marker where it starts, and the pieces of each secret."""
    text = "".join(parts)
    secrets = deque(_merge([*find_secrets(text), *_rest_of_secret(text, len(text) - len(parts[-1]))]))
    cleaned: list[str] = []
    pieces: dict[Secret, list[str]] = {secret: [] for secret in secrets}
    for start, end in pairwise(accumulate(map(len, parts), initial=0)):
        kept, position = [], start
        while secrets and (secret := secrets[0]).start < end:
            if secret.start >= start:
                kept += text[position : secret.start], secret.kind and _marker(secret.kind)
            position = min(secret.end, end)
            pieces[secret].append(text[max(secret.start, start) : position])
            if secret.end > end:
                break
            secrets.popleft()
        cleaned.append("".join([*kept, text[position:end]]))
    return cleaned, list(pieces.values())


def _rest_of_secret(text: str, seam: int) -> Iterator[Secret]:
    """What carries straight on from a secret that was already known for one. It needs no marker, so has no kind."""
    if regex(r"\[redacted: [\w ]+\]\Z").search(before(text, seam, 40)):
        rest = regex(r"""[^\s"'`A-Za-z]*+[A-Za-z][^\s"'`]*""").match(text, seam, seam + _FURTHEST_READ)
        if rest and (is_secret(rest[0], Secrecy.PASSWORD, Setting.CODE) or looks_random(rest[0])):
            yield Secret(*rest.span(), "")


def find_secrets(text: str, *, is_stripped: bool = False) -> list[Secret]:
    """The secrets in order, none overlapping another."""
    search, finders = _cues()
    found: list[Secret] = []
    covered = range(0)
    matches = []
    for offset in range(0, len(text), _STRETCH):
        if len(matches) > _CROWDED and _repeats(text, offset, found[-1].end if found else 0):
            continue
        # One byte for each character, so positions carry over.
        folded = text[offset : offset + _STRETCH + _LONGEST_CUE].encode("ascii", "replace").lower()
        matches = search(folded)
        for start, end, cue in matches:
            if start < _STRETCH and offset + start not in covered:
                for finder in finders[cue]:
                    for secret in finder(text, offset + start, offset + end):
                        found.append(secret)
                        covered = range(secret.start + 1, secret.end)
    if not text.isascii():
        found += assignments.find_after_other_scripts(text)
    # A code may part two words as well as split one, so both readings count.
    if not is_stripped and colours.may_be_coloured(text):
        found += colours.placed_among_colours(find_secrets(colours.without_colours(text), is_stripped=True), text)
    return _merge(found) if found else found


def _repeats(text: str, offset: int, clean_from: int) -> bool:
    """Whether a stretch and its surroundings only repeat text in which nothing was found, as a stuck loop's do."""
    start, end = offset - _FURTHEST_READ, offset + _STRETCH + _FURTHEST_READ
    return end <= len(text) and text.find(text[start:end], max(clean_from, offset - _STRETCH), end - 1) >= 0


@cache
def _cues() -> tuple[CueSearch, list[list[Finder]]]:
    finders: dict[str, list[Finder]] = {}
    for module in (assignments, logins, protocols, private_keys, providers):
        for cue, finder in module.FINDERS.items():
            finders.setdefault(cue, []).append(finder)
    return search_for([cue.encode() for cue in finders]), list(finders.values())


def _merge(secrets: list[Secret]) -> list[Secret]:
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if merged and secret.start < merged[-1].end:
            # In `TOKEN=sk-ant-…` the value's longest prefix is found last, and names it best.
            first = merged.pop()
            kind = secret.kind if secret.start == first.start else first.kind
            secret = Secret(first.start, max(first.end, secret.end), kind)
        merged.append(secret)
    return merged


def _mark(text: str, secrets: list[Secret]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end, kind in secrets:
        pieces += text[position:start], _marker(kind)
        position = end
    return "".join([*pieces, text[position:]])


def _marker(kind: str) -> str:
    return f"[redacted: {kind}]"


def _redact_member(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return _redact_object(value)
    if isinstance(value, list):
        return list(_redact_list(name, value))
    if isinstance(value, str):
        # A header is known by its name. After a prompt, a variable's value ends at the first space.
        lead = "$ " if name in ("command", "cmd") else ""
        if name.lower().endswith(protocols.HEADERS):
            lead = redact(f"{name}: ")[0]
            value = redact(value)[0]
        value = redact(lead + value)[0].removeprefix(lead)
    elif not isinstance(value, int):
        return value
    secrecy = secrecy_of(name)
    if secrecy and is_secret(str(value), secrecy, Setting.STRING):
        return _marker(secrecy.kind)
    return value


def _redact_object(members: dict[Any, Any]) -> dict[Any, Any]:
    redacted: dict[Any, Any] = {}
    for key, member in members.items():
        name = members.get("name", members.get("key")) if key == "value" else key
        if isinstance(key, str) and (clean_key := redact(key)[0]) != key:
            # Two secrets get the same marker, and neither's member may be lost.
            key = clean_key
            while key in redacted or key in members:
                key += f" {len(redacted) + 1}"
        redacted[key] = _redact_member(name if isinstance(name, str) else "", member)
    return redacted


def _redact_list(name: str, members: list[Any]) -> Iterator[Any]:
    flag = ""
    for member in members:
        is_flag = isinstance(member, str) and member.startswith("--")
        yield _redact_member(name if is_flag else flag or name, member)
        flag = member if is_flag and "=" not in member else ""
