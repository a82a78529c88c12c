class RethreadError(Exception):
    """A refusal or fault whose message tells the caller what to do."""


class StaleError(RethreadError):
    """What the caller meant to change has changed already. The message says how it stands."""


class BusyError(RethreadError):
    """The store is locked or away for now. Nothing was saved, and the same call can be tried again."""
