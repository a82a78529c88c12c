"""One prompt to the configured model: retried after transient faults, and checked to have been read whole."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import anyio
import msgspec

from . import protocols
from .protocols import Prompt, Reply
from .settings import SummariserSettings, SummaryFailed

if TYPE_CHECKING:
    import httpx2

_LONGEST_WAIT = 60
_CONNECT_SECONDS = 10
_TRANSIENT_STATUSES = {408, 409, 429, 500, 502, 503, 504, 529}
_ADVICE = {
    401: "check summariser.api_key",
    403: "check summariser.api_key",
    404: "check summariser.url, api and model",
}
_PROBE_PADDING = "\n" + "Say ok. " * 8
_PROBE_LIMIT = 16
# No cut leaves less. A lower count is absent, made up, or leaves out what was cached.
_SHORTEST_CUT = 250


class Overflow(Exception):
    """The prompt and its reply do not fit the model's window, whose size the server may have shown."""

    def __init__(self, window: int | None = None) -> None:
        self.window = window


class ModelClient:
    def __init__(self, settings: SummariserSettings, http: "httpx2.AsyncClient") -> None:
        self._settings = settings
        self._http = http
        self._host = urlsplit(settings.url).netloc.rpartition("@")[2]
        # Ollama and DeepSeek ignore the newer name in silence, while OpenAI says when it needs it.
        self._limit_name = "max_tokens"
        self._longest_reply = 1_000_000

    async def ask(self, prompt: Prompt, prompt_tokens: int, limit: int) -> Reply:
        """A reply of at most `limit` tokens. `prompt_tokens` is our own count."""
        reply = await self._exchange(prompt, limit)
        if await self._was_cut(prompt, prompt_tokens, reply.prompt_tokens):
            raise Overflow(reply.prompt_tokens)
        stopped_early = reply.ran_out and 0 < reply.reply_tokens < min(limit, self._longest_reply) * 0.9
        if stopped_early or reply.stop == "model_context_window_exceeded":
            raise Overflow(reply.prompt_tokens + reply.reply_tokens)
        if not (reply.finished or reply.ran_out):
            raise SummaryFailed(f"the model stopped before the end ({self._quote(str(reply.stop))})")
        return reply

    async def _was_cut(self, prompt: Prompt, counted: int, reported: int) -> bool:
        """Ollama drops the start of a long prompt, keeps a window or half of one, and reports success.

        Tokenisers differ too much for a low count to prove that, or a high one to rule it out. So a low or
        round count is put to a test: if the prompt was read whole, a longer one must count for more.
        """
        is_round = any((reported + 3) % step <= 6 for step in (256, 500))
        is_low = reported < counted * 0.7
        if reported < _SHORTEST_CUT or not (is_round or is_low):
            return False
        try:
            probe = await self._exchange(Prompt(prompt.instructions, prompt.text + _PROBE_PADDING), _PROBE_LIMIT)
        except SummaryFailed:
            return is_low
        return _SHORTEST_CUT <= probe.prompt_tokens <= reported

    async def _exchange(self, prompt: Prompt, limit: int) -> Reply:
        while True:
            limit = min(limit, self._longest_reply)
            response = await self._post(protocols.request_body(self._settings, prompt, limit, self._limit_name))
            if response.is_success and (reply := protocols.read_reply(self._settings, response.content)):
                return reply
            body = response.text
            if protocols.is_overflow(response.status_code, body):
                raise Overflow(protocols.stated_window(body))
            about_limit = response.status_code == 400 and self._limit_name in body
            if about_limit and self._limit_name == "max_tokens" and "max_completion_tokens" in body:
                self._limit_name = "max_completion_tokens"
            elif about_limit and limit > 4096:  # more than this model will write
                self._longest_reply = max(limit // 2, 4096)
            else:
                raise SummaryFailed(self._describe(response))

    async def _post(self, body: object) -> "httpx2.Response":
        import httpx2

        url, content = protocols.address(self._settings), msgspec.json.encode(body)
        attempt = 0
        while True:
            wait = min(self._settings.backoff * 2**attempt, _LONGEST_WAIT)
            try:
                response = await self._http.post(url, content=content)
            except (httpx2.RequestError, httpx2.InvalidURL) as error:
                fault = f"could not reach {self._host} ({self._quote(str(error)) or type(error).__name__})"
            else:
                status = response.status_code
                if status not in _TRANSIENT_STATUSES or protocols.is_overflow(status, response.text):
                    return response
                fault = self._describe(response)
                wait = max(wait, _seconds_asked(response.headers.get("retry-after", "")))
            time_left = anyio.current_effective_deadline() - anyio.current_time()
            if attempt == self._settings.retries or wait > min(_LONGEST_WAIT, time_left):
                raise SummaryFailed(fault)
            await anyio.sleep(wait)
            attempt += 1

    def _describe(self, response: "httpx2.Response") -> str:
        status = response.status_code
        if response.is_redirect:
            return f"{self._host} answered with a redirect; set summariser.url to the final address"
        # A refusal of a key often quotes a part of it.
        said = "" if status in (401, 403) else self._quote(protocols.error_message(response.text))
        advice = "check summariser.url and api" if response.is_success else _ADVICE.get(status)
        answer = f"no {self._settings.api} reply" if response.is_success else status
        return f"{self._host} answered {answer}" + (f' ("{said}")' if said else "") + (f"; {advice}" if advice else "")

    def _quote(self, text: str) -> str:
        if self._settings.key:
            text = text.replace(self._settings.key, "[key]")
        return "".join(filter(str.isprintable, " ".join(text[:1000].split())))[:200]


@asynccontextmanager
async def open_client(settings: SummariserSettings) -> AsyncIterator[ModelClient]:
    import httpx2

    try:
        http = httpx2.AsyncClient(
            headers=protocols.headers(settings) | {"content-type": "application/json"},
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
            # The key and the transcript go to the configured address alone. A proxy could read plain HTTP.
            follow_redirects=False,
            trust_env=urlsplit(settings.url.strip()).scheme == "https",
        )
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        raise SummaryFailed("the environment's proxy or certificate settings cannot be used") from error
    async with http:
        yield ModelClient(settings, http)


def _seconds_asked(retry_after: str) -> float:
    with suppress(ValueError):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
