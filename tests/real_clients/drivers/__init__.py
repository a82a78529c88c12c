"""Running each real client program in a sandbox."""
