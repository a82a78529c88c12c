"""Editing TOML with its comments and layout kept."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .jsonc import Keys


class TomlText:
    """tomlkit makes each edit, and the standard parser checks that the text then means what was meant."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._ending = text[len(text.rstrip()) :] if text.endswith("\n") else "\n"

    def data(self) -> Any:
        import tomllib

        return tomllib.loads(self.text)

    def set(self, keys: Keys, value: Any) -> None:
        def put(parent: Any, value: Any) -> None:
            if keys[-1] == len(parent):
                parent.append(value)
            else:
                parent[keys[-1]] = value

        # Among dotted keys, a new table would swallow the lines that follow it.
        self._edit(keys, lambda parent: put(parent, value), lambda parent: put(parent, _inline(value)))

    def delete(self, keys: Keys) -> None:
        self._edit(keys, lambda parent: parent.pop(keys[-1]))

    def has_comments(self, keys: Keys) -> bool:
        import tomlkit

        table = _find(tomlkit.parse(self.text), keys)
        return "#" in tomlkit.dumps({"": table})

    def _edit(self, keys: Keys, *ways: Callable[[Any], object]) -> None:
        import tomllib

        import tomlkit
        from tomlkit.exceptions import TOMLKitError

        meant = self.data()
        ways[0](_find(meant, keys[:-1]))
        for way in ways:
            with suppress(ValueError, TOMLKitError):
                way(_find(document := tomlkit.parse(self.text), keys[:-1]))
                if _without_empty(tomllib.loads(text := document.as_string())) == _without_empty(meant):
                    self.text = text.rstrip() + self._ending
                    return
        raise ValueError(f"`{'.'.join(map(str, keys))}` cannot be edited safely in the way that the file is laid out")


def _find(node: Any, keys: Keys) -> Any:
    for key in keys:
        node = node[key]
    return node


def _inline(value: Any) -> Any:
    import tomlkit

    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(inner) for key, inner in value.items()})
    return table


def _without_empty(data: Any) -> Any:
    """A table that only its members' headers implied goes with the last of them."""
    if not isinstance(data, dict):
        return data
    return {key: kept for key, value in data.items() if (kept := _without_empty(value)) != {}}
