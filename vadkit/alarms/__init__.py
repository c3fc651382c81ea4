"""From scores to incidents: what a threshold will cost, choosing one, and the tracker that applies it."""
