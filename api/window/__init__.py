"""What a new context window opens with, and how full the current one is."""
