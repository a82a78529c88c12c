"""Editing a client's settings files, and keeping all else in them as it was."""
