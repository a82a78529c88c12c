"""Sharing a project with a team. docs/reference/teams.md explains it, and `storage/teams/` makes the copies."""
