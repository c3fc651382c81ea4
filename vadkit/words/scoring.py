"""Vectors to scores: how much more a picture is like a phrase than like anything ordinary."""

import numpy as np

# What a camera sees on any day. A picture's likeness to a phrase alone says more about the picture than the phrase.
ORDINARY = (
    "an empty street",
    "an empty room",
    "a person walking",
    "a person standing",
    "a person sitting",
    "people talking",
    "cars on a road",
    "trees and grass",
    "a building",
    "lights at night",
)


def likeness(pictures: np.ndarray, phrases: np.ndarray) -> np.ndarray:
    """Map embeddings (..., dim) of any length and unit vectors (phrases, dim) to cosines (..., phrases)."""
    pictures = np.asarray(pictures, np.float32)
    lengths = np.linalg.norm(pictures, axis=-1, keepdims=True)
    return pictures @ phrases.T / np.maximum(lengths, 1e-12)


def margins(pictures: np.ndarray, phrases: np.ndarray, ordinary: np.ndarray) -> np.ndarray:
    """Give each picture's likeness to each phrase, less its best likeness to an ordinary thing: (..., phrases)."""
    return likeness(pictures, phrases) - likeness(pictures, ordinary).max(axis=-1, keepdims=True)
