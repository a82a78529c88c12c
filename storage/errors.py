class RethreadError(Exception):
    """A refusal or fault whose message tells the caller what to do."""
