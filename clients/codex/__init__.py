"""Codex: the command, its editor extension and its app."""
