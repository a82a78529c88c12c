"""The tools as a chat is offered them, where nothing is kept unless the model saves it."""
