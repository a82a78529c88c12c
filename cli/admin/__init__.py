"""Commands that set Rethread up and run it."""
