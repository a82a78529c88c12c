"""A thread as a person reads it: its rows, its subagents, and what each compaction passed on."""
