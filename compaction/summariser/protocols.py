"""The requests and replies of the three protocols that a summariser may speak."""

import re
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from .settings import SummariserSettings

# Wording changes between releases, and a false match costs only a few smaller requests.
_OVERFLOW = re.compile(
    "context[ _](length|size|window|limit)"  # OpenAI, llama.cpp, Ollama, vLLM, DeepSeek
    "|prompt (is )?too long"  # Anthropic
    "|request too large",  # OpenAI, for more than a minute's allowance of tokens
    re.IGNORECASE,
)
_STATED_WINDOW = re.compile(r'(?:n_ctx\\?": ?|maximum context length is |tokens > )(\d{3,9})')
_THOUGHTS = re.compile(
    # Some chat templates open the block themselves, so that only its end is in the reply.
    r"\A(?:\s*<(think|thinking)>.*?(?:</\1>|\Z)|(?:(?!<think>).)*?^</think>)",
    re.DOTALL | re.MULTILINE,
)


class Prompt(Struct, frozen=True):
    instructions: str
    text: str


class Reply(Struct, frozen=True):
    """A count that the server did not report is 0."""

    text: str
    stop: str | None
    prompt_tokens: int
    reply_tokens: int

    @property
    def finished(self) -> bool:
        return self.stop in (None, "", "stop", "end_turn", "stop_sequence", "eos", "eos_token")

    @property
    def ran_out(self) -> bool:
        return self.stop in ("length", "max_tokens", "model_length", "model_context_window_exceeded")


def address(settings: SummariserSettings) -> str:
    """Where to post, whether the configured URL is the server's root, its base path or the route."""
    url = urlsplit(settings.url.strip())
    path = url.path.rstrip("/")
    match settings.api:
        case "openai":
            path = (path or "/v1").removesuffix("/chat/completions") + "/chat/completions"
        case "ollama":
            path = path.removesuffix("/chat").removesuffix("/api").removesuffix("/v1") + "/api/chat"
        case "anthropic":
            path = path.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"
    return url._replace(path=path).geturl()


def headers(settings: SummariserSettings) -> dict[str, str]:
    if settings.api == "anthropic":
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": settings.key} if settings.key else {})
    return {"authorization": f"Bearer {settings.key}"} if settings.key else {}


def request_body(settings: SummariserSettings, prompt: Prompt, limit: int, limit_name: str) -> dict[str, Any]:
    """No temperature is sent, because reasoning models refuse one."""
    system, user = {"role": "system", "content": prompt.instructions}, {"role": "user", "content": prompt.text}
    body = {"model": settings.model, "stream": False, "messages": [system, user]}
    match settings.api:
        case "openai":
            return body | {limit_name: limit}
        case "anthropic":
            return body | {"system": prompt.instructions, "messages": [user], "max_tokens": limit}
        case "ollama":
            # A `num_ctx` that differs from the loaded one reloads the model, so only the user's is sent.
            window = {"num_ctx": settings.context_window} if settings.context_window else {}
            options = {"num_predict": limit} | window
            return body | {"options": options, "truncate": False, "shift": False, "think": False}


def read_reply(settings: SummariserSettings, content: bytes) -> Reply | None:
    """None for anything that is not this protocol's reply."""
    try:
        data = msgspec.json.decode(content)
        usage = data.get("usage") or {}
        match settings.api:
            case "openai":
                choice = data["choices"][0]
                text, stop = choice["message"].get("content"), choice.get("finish_reason")
                read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
            case "ollama":
                text = data["message"].get("content")
                stop = data.get("done_reason") if data.get("done", True) else "unfinished"
                read, written = data.get("prompt_eval_count"), data.get("eval_count")
            case "anthropic":
                text, stop = data["content"], data.get("stop_reason")
                inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
                read, written = sum(usage.get(name) or 0 for name in inputs), usage.get("output_tokens")
        if isinstance(text, list):
            text = "".join(block["text"] for block in text if block.get("type") == "text")
        return Reply(_THOUGHTS.sub("", text or "", count=1).strip(), stop, int(read or 0), int(written or 0))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def error_message(body: str) -> str:
    try:
        data = msgspec.json.decode(body)
        error = data.get("error", data)
        return str(error["message"] if isinstance(error, dict) else error)
    except (ValueError, LookupError, AttributeError):
        return body


def is_overflow(status: int, body: str) -> bool:
    return status == 413 or bool(_OVERFLOW.search(body))


def stated_window(body: str) -> int | None:
    stated = _STATED_WINDOW.search(body)
    return int(stated[1]) if stated else None
