"""ChatGPT as a remote connector. Its exports are read in `exports/`."""

from .base import Calls


class ChatGptCalls(Calls):
    client_name = "openai-mcp.*"
