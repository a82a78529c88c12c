"""Settings: the defaults, then `config.toml` in the data folder, then the environment."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field

from ..compaction.budget import BudgetSettings, Tokens
from ..compaction.summariser.settings import SummariserSettings
from ..storage.errors import RethreadError
from .projects.folders import excluded_folder

SETTINGS_FILE = "config.toml"

_CHOICES = (
    ("budget", "scope"),
    ("compaction", "keep"),
    ("privacy", "reach"),
    ("summariser", "api"),
)  # in any letter case


class CompactionSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    keep: Annotated[
        Literal["user", "tail"],
        Meta(description="The originals kept beside a summary: the user's messages, or the latest exchanges."),
    ] = "user"
    keep_tokens: Annotated[Tokens, Meta(description="The most that those originals may take.")] = 20_000
    tool_output_tokens: Annotated[
        int,
        Meta(ge=100, description="A longer tool result loses its middle in the window, never in the store."),
    ] = 10_000


class OpenerSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    enabled: Annotated[
        bool, Meta(description="Tell each new conversation its project's rules, notes and latest work.")
    ] = True


class PrivacySettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    redact: Annotated[bool, Meta(description="Take secrets out of all text before it is stored.")] = True
    exclude: Annotated[
        tuple[str, ...],
        Meta(
            description="Folders whose conversations are never captured, subfolders included. Full paths, or from `~/`."
        ),
    ] = ()
    reach: Annotated[
        Literal["project", "all"],
        Meta(description="What the tools of a coding client that does not ask before a call can read and write."),
    ] = "project"

    def __post_init__(self) -> None:
        for entry in self.exclude:
            excluded_folder(entry)


class OAuthSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    issuer: Annotated[
        str, Meta(description="Your own issuer's URL, exactly as its tokens give it. People then sign in there.")
    ] = ""
    audience: Annotated[
        str, Meta(description="The `aud` of its tokens for this server, if that is not the public URL with `/mcp`.")
    ] = ""
    owner_claim: Annotated[
        str,
        Meta(pattern=r"^[^\s=]+$", description="The claim that names the owner. It must never pass to another person."),
    ] = "sub"
    scopes: Annotated[str, Meta(description="The scopes that clients should ask it for, with spaces between.")] = ""


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    budget: BudgetSettings = field(default_factory=BudgetSettings)
    compaction: CompactionSettings = field(default_factory=CompactionSettings)
    summariser: SummariserSettings = field(default_factory=SummariserSettings)
    opener: OpenerSettings = field(default_factory=OpenerSettings)
    privacy: PrivacySettings = field(default_factory=PrivacySettings)
    oauth: OAuthSettings = field(default_factory=OAuthSettings)


def variable_for(table: str, key: str) -> str:
    return f"RETHREAD_{table}_{key}".upper()


def load_settings(folder: Path) -> Settings:
    path = folder / SETTINGS_FILE
    tables = _read_tables(path)
    variables: dict[str, str] = {}
    for name, value in os.environ.items():
        table, _, key = name.removeprefix("RETHREAD_").lower().partition("_")
        known = name.startswith("RETHREAD_") and table in Settings.__struct_fields__
        if known and value and isinstance(tables.setdefault(table, {}), dict):
            tables[table][key] = list(filter(None, value.split(os.pathsep))) if key == "exclude" else value
            variables[f"{table}.{key}"] = name
    for table, key in _CHOICES:
        if isinstance(tables.get(table), dict) and isinstance(choice := tables[table].get(key), str):
            tables[table][key] = choice.strip().lower()
    try:
        return msgspec.convert(tables, Settings, strict=False)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$.")
        unknown = re.search(r"unknown field `(.*)`", problem)
        named = unknown or re.match(r"`(\w+)` ", problem)  # a table's own check opens with the key
        key = ".".join(filter(None, (where.rstrip("`"), named and named[1])))
        origin = variables.get(key) or (f"{path} or the environment" if variables else path)
        problem = "there is no such setting" if unknown else problem
        raise RethreadError(f"Bad setting `{key}` in {origin}: {problem}. Correct or remove it.") from error


def _read_tables(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    import tomllib

    try:
        return _lowered(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError) as error:
        raise RethreadError(f"Cannot read {path} as UTF-8 TOML: {error}. Correct or remove it.") from error


def _lowered(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): _lowered(value) if isinstance(value, dict) else value for key, value in table.items()}
