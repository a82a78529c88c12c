"""Teams. A member reads no row of another's, only the copies that `copying.py` makes for the team.

The copies have an owner of their own, so that the index, the log and sync treat them as they do anyone's threads.
"""
