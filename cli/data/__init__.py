"""Commands that bring history in, take it out, or forget it."""
