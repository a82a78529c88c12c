"""Chats, whose client cannot say which conversation is calling: finding one, continuing it, joining a project."""
