"""How long things take, through each interface that users call."""
