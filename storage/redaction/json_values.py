"""Secrets in a JSON value, such as a tool's arguments."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from .names import secrecy_of
from .scan import marker, redact
from .values import Context, is_secret

_LONGEST_REMEMBERED = 32


def redact_value(value: Any, name: str = "") -> Any:
    """The value without the secrets in its strings and keys, or under keys that name one."""
    if isinstance(value, dict):
        return _redact_object(value)
    if isinstance(value, list):
        return list(_redact_list(name, value))
    if isinstance(value, str):
        # A header is known by its name. After a prompt, a variable's value ends at the first space.
        prefix = "$ " if name in ("command", "cmd") else ""
        if name.lower().endswith(("authorization", "cookie")):
            prefix = redact(f"{name}: ")[0]
            value = redact(value)[0]
        value = redact(prefix + value)[0].removeprefix(prefix)
    elif not isinstance(value, int):
        return value
    secrecy = secrecy_of(name)
    if secrecy and is_secret(str(value), secrecy, Context.STRING):
        return marker(secrecy.kind)
    return value


def _redact_object(members: dict[Any, Any]) -> dict[Any, Any]:
    redacted: dict[Any, Any] = {}
    for key, member in members.items():
        name = members.get("name", members.get("key")) if key == "value" else key
        if isinstance(key, str) and not _is_plain(key) and (clean_key := redact(key)[0]) != key:
            # Two secrets get the same marker, and neither's member may be lost.
            key = clean_key
            while key in redacted or key in members:
                key += f" {len(redacted) + 1}"
        redacted[key] = redact_value(member, name if isinstance(name, str) else "")
    return redacted


def _is_plain(key: str) -> bool:
    return len(key) <= _LONGEST_REMEMBERED and _lacks_secrets(key)


@lru_cache(maxsize=1024)
def _lacks_secrets(key: str) -> bool:
    """The same few keys come with every message."""
    return not redact(key)[1]


def _redact_list(name: str, members: list[Any]) -> Iterator[Any]:
    flag = ""
    for member in members:
        is_flag = isinstance(member, str) and member.startswith("--")
        yield redact_value(member, name if is_flag else flag or name)
        flag = member if is_flag and "=" not in member else ""
