"""The text half of an image-text network, frozen, with its tokenizer."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import tokenizers
import torch
from torch import Tensor

from vadkit._runtime.weights import hash_weights, read_checkpoint
from vadkit.errors import VadkitError
from vadkit.words.networks import IMAGE_HALF, TEXT_HALF, ImageTextNetwork, NetworkConfig, build_half, select_half

_TEXTS_AT_ONCE = 32


class _AddedToken(msgspec.Struct):
    content: str


class _TokenizerConfig(msgspec.Struct):
    pad_token: str | _AddedToken


def check_image_half(checkpoint: Path, expected_hash: str) -> None:
    """Refuse a checkpoint other than the one that made the features: its words would lie in another space."""
    state = read_checkpoint(checkpoint)
    # `clip` and `xclip` hash both halves, and every other backbone the image half alone.
    if hash_weights(select_half(state, IMAGE_HALF)) != expected_hash and hash_weights(state) != expected_hash:
        raise VadkitError(
            f"{checkpoint}: is not the checkpoint that these features were extracted with, so its words would not "
            "match them. Give that checkpoint as --weights FILE, or extract again."
        )


class TextHalf:
    """Maps texts to the space that they share with pictures.

    Attributes:
        dim: The width of that space.
        token_dim: The width of a token's embedding.
        context: The most tokens that a text may have, with its start and end.
    """

    def __init__(self, network: ImageTextNetwork, config: NetworkConfig, checkpoint: Path | None) -> None:
        """With no checkpoint the weights are random, which serves only as a baseline."""
        state = select_half(read_checkpoint(checkpoint), TEXT_HALF) if checkpoint else None
        settings = config.text_config | {"projection_dim": config.dim}
        if config.family.pads_fully:  # it uses neither, and transformers warns where its defaults pass the vocabulary
            settings |= {"bos_token_id": None, "eos_token_id": None}
        try:
            model = build_half(config.family.text_class, settings, state)
        except (KeyError, RuntimeError) as error:
            raise VadkitError(
                f"{checkpoint}: has no text half that fits {network.source}. Give the whole network's checkpoint."
            ) from error
        self._model = model.requires_grad_(False).eval()
        self._embeddings: torch.nn.Embedding = model.get_input_embeddings()  # type: ignore[operator]
        self._tokenizer = tokenizers.Tokenizer.from_file(str(network.file("tokenizer.json")))
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # a user's "<eos>" is text
        self._pad: int | None = None
        if config.family.pads_fully:
            pad = network.read_json("tokenizer_config.json", _TokenizerConfig).pad_token
            self._pad = self._tokenizer.token_to_id(pad if isinstance(pad, str) else pad.content)
        self.dim = config.dim
        self.token_dim = self._embeddings.embedding_dim
        self.context: int = model.config.max_position_embeddings  # type: ignore[union-attr,assignment]

    def to(self, device: str) -> "TextHalf":
        self._model.to(device)
        return self

    def tokenize(self, text: str) -> tuple[list[int], list[int], list[int]]:
        """Give the tokens that start a text, its own, and those that end it."""
        # These networks were trained on lower case, but SigLIP 2's tokenizer keeps capitals.
        encoding = self._tokenizer.encode(text.lower())
        own = [at for at, is_special in enumerate(encoding.special_tokens_mask) if not is_special]
        if not own:
            raise VadkitError(f"{text!r}: holds no word that the network can read. Describe what is to be seen.")
        first, end = own[0], own[-1] + 1
        return encoding.ids[:first], encoding.ids[first:end], encoding.ids[end:]

    def pad(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """Give tokens (texts, length) on the network's device."""
        if self._pad is None:  # nothing past the first end token counts, so it is repeated
            length, filler = max(map(len, rows)), rows[0][-1]
        else:
            length, filler = self.context, self._pad
        padded = [list(row) + [filler] * (length - len(row)) for row in rows]
        return torch.tensor(padded, device=self._embeddings.weight.device)

    def embed(self, tokens: Tensor, prompt: Tensor | None = None) -> Tensor:
        """Map tokens (texts, length) to (texts, dim).

        Where a token is negative, the row of `prompt` (context, token_dim) for that position is read in its place.
        """

        def insert_prompt(_module: object, _inputs: object, vectors: Tensor) -> Tensor:
            return vectors if prompt is None else prompt[: tokens.shape[1]].where(tokens[..., None] < 0, vectors)

        # No attention mask: SigLIP was trained to attend to its padding, and CLIP attends only backwards.
        with self._embeddings.register_forward_hook(insert_prompt):
            output = self._model(input_ids=tokens.clamp_min(0))
        return output["text_embeds"] if "text_embeds" in output else output["pooler_output"]

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """Give a unit vector for each text, (texts, dim)."""
        rows = []
        for text in texts:
            start, own, end = self.tokenize(text)
            rows.append([*start, *own, *end])
            if len(rows[-1]) > self.context:
                raise VadkitError(
                    f"{text[:60]!r}...: has {len(rows[-1])} tokens, and the network reads {self.context}. Shorten it."
                )
        with torch.inference_mode():
            batches = [rows[at : at + _TEXTS_AT_ONCE] for at in range(0, len(rows), _TEXTS_AT_ONCE)]
            vectors = torch.cat([self.embed(self.pad(batch)) for batch in batches])
        return torch.nn.functional.normalize(vectors).cpu().numpy()
