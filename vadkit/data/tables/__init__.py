"""Tables as people keep them, and as the numbers that a detector takes."""
