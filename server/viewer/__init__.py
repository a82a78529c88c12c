"""The viewer: a local page over the library, for people."""
