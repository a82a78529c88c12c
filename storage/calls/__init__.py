"""What a tool call does. It is worked out here because the store marks each action, however the call arrives."""
