"""What turns a store of each format into one of the next, on both databases. docs/reference/store.md says how."""

SCHEMA_FORMAT = 2  # that of `schema.sql`

# Each is a script in SQLite's SQL. Add to the end, and never change one that was released.
MIGRATIONS: list[str] = []
