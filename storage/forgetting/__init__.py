"""Removing history for good, and keeping it out of later imports."""
