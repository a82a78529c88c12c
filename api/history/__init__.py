"""Finding, reading and changing what is stored. The tools, the command and the viewer each render the results."""
