class RethreadError(Exception):
    """A refusal or fault whose message tells the caller what to do."""


class StaleError(RethreadError):
    """What the caller meant to change has changed already. The message says how it stands."""


class BusyError(RethreadError):
    """Another process holds the store's write lock."""
