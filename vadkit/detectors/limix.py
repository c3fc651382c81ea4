"""TabTune's LimiX classifier, made to read a local file and to run on a CPU. Importing this needs TabTune."""

from typing import Any

import torch
from tabtune.models.limix.classifier import LimixClassifier
from tabtune.models.limix.transformer import FeaturesTransformer

from vadkit.errors import VadkitError

# The keys of a checkpoint's configuration that shape the network.
_SHAPE = (
    *("preprocess_config_x", "encoder_config_x", "encoder_config_y", "decoder_config", "features_per_group"),
    *("feature_positional_embedding_type", "nlayers", "nhead", "embed_dim", "hid_dim", "dropout", "pre_norm"),
    *("activation", "layer_norm_eps", "recompute_attn", "layer_arch", "seq_attn_isolated", "seq_attn_serial"),
    *("self_share_all_kv_heads", "cross_share_all_kv_heads"),
)
# Where the classifier's defaults differ from the network's, or the network has none.
_DEFAULTS = {
    "pre_norm": True,
    "self_share_all_kv_heads": False,
    "cross_share_all_kv_heads": True,
    "seq_attn_isolated": False,
    "seq_attn_serial": False,
}


class _Network(FeaturesTransformer):
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        # The classifier asks for mixed precision on any device, which fails on a CPU.
        with torch.autocast("cpu", enabled=False):
            return super().forward(*args, **kwargs)


class LocalLimiX(LimixClassifier):
    def _init_model(self) -> None:
        """TabTune's own takes no local file, and leaves at random whatever weights the file lacks."""
        checkpoint = torch.load(self.filename, map_location="cpu", weights_only=True)
        shape = _DEFAULTS | {key: value for key, value in checkpoint["config"].items() if key in _SHAPE}
        self.model = _Network(**shape, device=torch.device(self.device), dtype=torch.float32).to(self.device)
        weights = {key.removeprefix("model."): value for key, value in checkpoint["state_dict"].items()}
        if self.model.load_state_dict(weights, strict=False).missing_keys:
            raise VadkitError(f"{self.filename}: lacks some of LimiX's weights. Download it again.")
