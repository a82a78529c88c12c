"""A model's summary of a window, from an endpoint that the user configured."""
