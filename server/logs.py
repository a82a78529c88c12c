"""The HTTP server's log, which holds nothing that a caller wrote."""

import logging
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_METHODS = ("GET", "POST", "DELETE")

logger = logging.getLogger(__name__)


class _WithoutContent(logging.Formatter):
    """Libraries quote requests in their messages and tracebacks, so only the place and the kind are kept."""

    def format(self, record: logging.LogRecord) -> str:
        if record.name.startswith("rethread."):
            message = record.getMessage()
        else:
            fault = f" {type(record.exc_info[1]).__name__}" if record.exc_info else ""
            message = f"{record.name} reported{fault} at {record.filename}:{record.lineno}"
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname} {message}"


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_WithoutContent())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("rethread").setLevel(logging.INFO)


def logging_requests(app: ASGIApp) -> ASGIApp:
    """One line a request, without its path or query, where a careless client could put anything."""

    async def logged(scope: Scope, receive: Receive, send: Send) -> None:
        status, started = 0, time.monotonic()

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await app(scope, receive, watch)
        finally:
            user, method = scope.get("user"), scope["method"] if scope["method"] in _METHODS else "OTHER"
            if (scope["path"], status) != ("/health", 200):  # a health check that passes is not news
                milliseconds = 1000 * (time.monotonic() - started)
                logger.info("%s %d token=%s %.0f ms", method, status, user.username if user else "none", milliseconds)

    return logged
