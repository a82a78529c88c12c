"""Rethread inside agent frameworks: a module for each, over what `conversation.py` does for all of them."""
