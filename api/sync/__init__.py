"""One memory across a person's machines. docs/reference/sync.md explains the exchange."""
