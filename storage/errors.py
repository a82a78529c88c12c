class RethreadError(Exception):
    """A refusal or fault whose message tells the caller what to do."""


class BusyError(RethreadError):
    """Another process holds the store's write lock."""
