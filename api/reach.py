"""What a caller is told of its reach, and which transcripts it may have read."""

from contextlib import suppress
from pathlib import Path

from ..clients.base import Client
from ..clients.reading.jsonl import UNREADABLE_FILE
from .projects import project_of

ONLY_PROJECT = (
    'Only this project is in reach. The user can widen that by setting privacy.reach = "all" in Rethread\'s '
    "config.toml, and restarting this client."
)
ONLY_THREAD = 'Only this conversation is in reach. The application can widen that with thread(name, reach="all").'


def project_of_transcript(client: Client, path: Path) -> str:
    """From its opening, none of which is stored. Empty if that does not say."""
    with suppress(*UNREADABLE_FILE):
        for batch in client.reader.read(path, None):
            return project_of(batch.conversation.folder)
    return ""
