"""Pretrained networks that give one vector an image or a text."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from vadkit._runtime.weights import download_model_folder
from vadkit.errors import VadkitError, some
from vadkit.extract.frozen import FrozenBackbone
from vadkit.extract.settings import Settings

IMAGE_ENCODERS = {"resnet18": "timm:resnet18.a1_in1k", "vit": "hf:google/vit-base-patch16-224"}
TEXT_ENCODERS = {"bert": "hf:google-bert/bert-base-uncased", "roberta": "hf:FacebookAI/roberta-base"}
MAX_TOKENS = 512


def _transformers_model(name: str, weights: str | None, kind: str, device: str) -> tuple[Any, Any]:
    """Give the model, and its tokenizer or image processor as `kind` says."""
    import transformers

    if weights and not Path(weights, "config.json").is_file():
        raise VadkitError(f"{weights}: has no config.json. For {name}, --weights is a copy of the model's folder.")
    folder = weights or download_model_folder(name.removeprefix("hf:"))
    local = {"local_files_only": True, "trust_remote_code": False}
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # its list of unused heads would alarm, and what matters is checked
    try:
        model, report = transformers.AutoModel.from_pretrained(folder, **local, output_loading_info=True)
        preparer = getattr(transformers, kind).from_pretrained(folder, **local)
    except Exception as error:  # it raises many kinds
        cause = str(error).strip().partition("\n")[0]
        raise VadkitError(f"{folder}: is no model for this input ({cause}). Choose another --encoder.") from error
    finally:
        transformers.logging.set_verbosity(verbosity)
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise VadkitError(f"{folder}: lacks the weights {some(missing, 3)}. Download it again.")
    return model.float().eval().to(device), preparer


class TimmEncoder:
    """The whole image is resized, since a defect may lie at its edge."""

    def __init__(self, name: str, weights: str | None, device: str) -> None:
        frozen = FrozenBackbone(Settings(backbone=name, crops=1, weights=weights))
        self._model: Any = frozen.published_model().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._recipe, self._device = frozen.recipe, device

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        resized = np.asarray(Image.fromarray(pixels).resize(self._recipe.crop_size[::-1], Image.Resampling.BICUBIC))
        return ((resized / 255 - self._recipe.mean) / self._recipe.std).astype(np.float32)

    def __call__(self, images: list[np.ndarray]) -> torch.Tensor:
        batch = torch.from_numpy(np.stack(images)).to(self._device).permute(0, 3, 1, 2)
        return self._model.forward_head(self._model.forward_features(batch), pre_logits=True)


class TransformersImageEncoder:
    """Gives the class token, or a convolutional network's mean."""

    def __init__(self, name: str, weights: str | None, device: str) -> None:
        self._model, self._processor = _transformers_model(name, weights, "AutoImageProcessor", device)

    def prepare(self, pixels: np.ndarray) -> np.ndarray:
        return np.asarray(self._processor(Image.fromarray(pixels))["pixel_values"][0])

    def __call__(self, images: list[np.ndarray]) -> torch.Tensor:
        hidden = self._model(pixel_values=torch.from_numpy(np.stack(images)).to(self._model.device)).last_hidden_state
        return hidden[:, 0] if hidden.ndim == 3 else hidden.mean(dim=(2, 3))


class TextEncoder:
    """Gives the mean of a text's tokens."""

    def __init__(self, name: str, weights: str | None, device: str) -> None:
        self._model, self._tokenizer = _transformers_model(name, weights, "AutoTokenizer", device)
        self.cut = 0  # texts so far that filled the limit

    def __call__(self, texts: list[str]) -> torch.Tensor:
        most = min(MAX_TOKENS, self._tokenizer.model_max_length)
        tokens = self._tokenizer(texts, padding=True, truncation=True, max_length=most, return_tensors="pt")
        mask = tokens.to(self._model.device)["attention_mask"][..., None]
        self.cut += int((mask.sum(dim=1) == most).sum())
        return (self._model(**tokens).last_hidden_state * mask).sum(dim=1) / mask.sum(dim=1)
