"""Ranked search, for a fragment of a text or a question about it, and the snippets that show each hit."""
