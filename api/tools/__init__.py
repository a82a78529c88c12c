"""The ten tools that an agent calls, and the catalogue that checks their arguments."""
