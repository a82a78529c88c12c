"""What a new context window opens with, and the hooks that deliver it."""
