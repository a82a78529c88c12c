"""Search and import, for what they find and how fast, beside a peer."""
