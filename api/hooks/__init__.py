"""What Rethread does and says when a client's hook fires."""
