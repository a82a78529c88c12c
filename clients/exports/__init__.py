"""The data exports of web chats, which are only ever imported."""
