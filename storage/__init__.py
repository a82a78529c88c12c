"""Records, the SQLite database that holds them, and the search index derived from it."""
