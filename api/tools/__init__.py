"""The ten tools that an agent calls, each in the module of its name, and what runs them."""
