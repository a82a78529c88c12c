"""The summariser's settings. Every command reads them, so this module stays light."""

from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from ...storage.errors import RethreadError


class SummaryFailed(RethreadError):
    """The model gave no whole summary. The message is a short reason, and never holds the key."""


class SummariserSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    api: Annotated[
        Literal["openai", "ollama", "anthropic"],
        Meta(description="The protocol that the endpoint speaks; `openai` is any compatible server."),
    ] = "openai"
    url: Annotated[str, Meta(description="The endpoint's base URL. Without one, no model is called.")] = ""
    model: Annotated[str, Meta(description="The model's name at that endpoint.")] = ""
    api_key: Annotated[str, Meta(description="The endpoint's key, if it needs one.")] = ""
    context_window: Annotated[
        Annotated[int, Meta(ge=512, le=100_000_000)] | None,
        Meta(description="The model's window in tokens. Unset: 4,096 for `ollama`, else 128,000."),
    ] = None
    timeout: Annotated[float, Meta(gt=0, le=86_400, description="Seconds for a whole summary, retries included.")] = 300
    max_parts: Annotated[
        int,
        Meta(ge=1, le=100, description="The most parts a window is split into; older items are left out."),
    ] = 8
    retries: Annotated[int, Meta(ge=0, le=10, description="How often a request is repeated after a passing fault.")] = 3
    backoff: Annotated[
        float, Meta(ge=0, le=60, description="Seconds before the first retry; each later wait doubles.")
    ] = 1
    prompt_file: Annotated[
        str, Meta(description="A UTF-8 file of instructions to use in place of the built-in ones.")
    ] = ""

    def __post_init__(self) -> None:
        if self.model and not self.url:
            raise ValueError("`model` needs a `url`, such as http://localhost:11434")
        if self.url and not _is_web_address(self.url):
            raise ValueError("`url` must be an http:// or https:// address, such as http://localhost:11434")
        if not (self.key.isascii() and self.key.isprintable()):
            raise ValueError("`api_key` holds a character that no key has; copy it again")

    def __repr__(self) -> str:
        return f"SummariserSettings(api={self.api!r}, model={self.model!r}, ...)"

    @property
    def configured(self) -> bool:
        return bool(self.url)

    @property
    def key(self) -> str:
        return self.api_key.strip()

    @property
    def window(self) -> int:
        return self.context_window or (4096 if self.api == "ollama" else 128_000)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url.strip())
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
