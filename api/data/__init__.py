"""Exporting, restoring and forgetting."""
