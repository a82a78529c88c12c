"""The message formats of the model APIs."""
