"""Exports and backups, and restoring an export."""
