"""An image-text network's text half: phrases to vectors, and vectors to scores."""

from vadkit.words.networks import SIGLIP2, ImageTextNetwork, has_text_half, network_of
from vadkit.words.phrases import PhraseEncoder, clean_phrase, clean_phrases
from vadkit.words.scoring import ORDINARY, likeness, margins

__all__ = [
    "ORDINARY",
    "SIGLIP2",
    "ImageTextNetwork",
    "PhraseEncoder",
    "clean_phrase",
    "clean_phrases",
    "has_text_half",
    "likeness",
    "margins",
    "network_of",
]
