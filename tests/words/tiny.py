"""Whole image-text networks of a few thousand weights, saved as a repository is."""

import json

import numpy as np
import tokenizers
import torch
import transformers

from tests.helpers import write_store
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.settings import Settings
from vadkit.words import ORDINARY, PhraseEncoder

WORDS = [
    "<pad>",
    "<unk>",
    "<bos>",
    "a",
    "cctv",
    "image",
    "of",
    "red",
    "blue",
    "flash",
    "road",
    "accidents",
    "person",
    "fire",
    "<eos>",
]
SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
MEAN, STD = [0.4, 0.5, 0.6], [0.3, 0.2, 0.1]


def write_network(folder, family="siglip", seed=0):
    """Give the whole model, as transformers runs it."""
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    special = {"pad_token_id": 0, "bos_token_id": vocabulary["<bos>"], "eos_token_id": vocabulary["<eos>"]}
    halves = {
        "text_config": {**SIZES, **special, "vocab_size": len(WORDS), "max_position_embeddings": 32},
        "vision_config": {**SIZES, "image_size": 32, "patch_size": 8},
    }
    torch.manual_seed(seed)
    if family == "siglip":
        model = transformers.SiglipModel(transformers.SiglipConfig(**halves))
    else:
        model = transformers.CLIPModel(transformers.CLIPConfig(**halves, projection_dim=12))
    model.save_pretrained(folder)

    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        single="$A <eos>" if family == "siglip" else "<bos> $A <eos>",
        special_tokens=[(token, vocabulary[token]) for token in ("<bos>", "<eos>")],
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"pad_token": "<pad>"}))
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": MEAN, "image_std": STD}))
    return model.eval()


def recipe_of(folder, weights=None):
    return FrozenBackbone(Settings(backbone=f"hf:{folder}", crops=1, weights=weights)).recipe


def write_planted_store(folder, planted, *, clips=20):
    """Write a store of ordinary pictures, where `planted` gives each video's phrases by the range of their clips."""
    model = write_network(folder / "network")
    # A random network finds all texts alike, unless only their words reach it.
    embeddings = model.text_model.embeddings
    embeddings.position_embedding.weight.data.zero_()
    embeddings.token_embedding.weight.data[WORDS.index("<pad>")] = 0
    model.save_pretrained(folder / "network")

    recipe = recipe_of(folder / "network")
    phrases = sorted({phrase for events in planted.values() for phrase in events.values()})
    vectors = PhraseEncoder(recipe).encode([*phrases, *ORDINARY])
    pictures = np.linalg.pinv(vectors, rcond=1e-4).T  # each is like its own phrase, and at right angles to the others
    bags = {}
    for video, events in planted.items():
        bags[video] = np.tile(-pictures[: len(phrases)].sum(axis=0), (clips, 1, 1))
        for rows, phrase in events.items():
            bags[video][rows.start : rows.stop] = pictures[phrases.index(phrase)]
    return write_store(folder / "store", bags, recipe=recipe.to_json())
