"""Stores, labels and runs on disk. Nothing here imports torch."""
