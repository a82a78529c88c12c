"""The tantivy index, derived from the database, and the queries that run on it."""
