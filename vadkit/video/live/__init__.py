"""Live sources: a network stream or a growing file, read in a process of its own."""
