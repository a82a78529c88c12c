"""A call: who makes it, what it may reach, and which thread it is about."""
