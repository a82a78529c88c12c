"""What the next window holds: budget, ledger, hint, kept originals and summary."""
