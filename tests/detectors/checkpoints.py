"""Small, randomly initialised checkpoints in each foundation package's own format."""

import json
import os
from functools import cache
from pathlib import Path

import pytest
import torch

from vadkit.detectors.registry import DETECTORS


def _randomised(model):
    """Several start their output layers at zero, which would give every row one score."""
    for weights in model.parameters():
        weights.data.add_(0.2 * torch.randn_like(weights))
    return model


def _save(path, config, model, **rest):
    torch.save({"config": config, "state_dict": _randomised(model).state_dict(), **rest}, path)


_ICL = {"embed_dim": 16, "col_num_inds": 4, **{f"{part}_num_blocks": 1 for part in ("col", "row", "icl")}}
_ICL |= {f"{part}_nhead": 2 for part in ("col", "row", "icl")}


def tabicl(path):
    from tabicl._model.tabicl import TabICL

    _save(path, _ICL, TabICL(**_ICL))


def orionmsp(path):
    from tabtune.models.orion_msp.model.orion_msp import OrionMSP

    config = _ICL | {"row_num_blocks": 3}
    _save(path, config, OrionMSP(**config))


def tabpfn(path):
    from tabpfn.architectures import tabpfn_v2_5 as architecture

    config = {"emsize": 16, "nlayers": 2, "nhead": 2, "num_thinking_rows": 2, "max_num_classes": 10, "num_buckets": 10}
    model = architecture.get_architecture(architecture.parse_config(config)[0])
    _save(path, config, model, architecture_name="tabpfn_v2_5")


def limix(path):
    from tabtune.models.limix.transformer import FeaturesTransformer

    switches = "nan_handling_enabled", "normalize_on_train_only", "normalize_x", "normalize_by_used_features"
    config = {
        "preprocess_config_x": {"num_features": 2, "remove_outliers": False, **dict.fromkeys(switches, True)},
        "encoder_config_x": {
            **{"num_features": 2, "embedding_size": 16, "mask_embedding_size": 16, "encoder_use_bias": True},
            **{"numeric_embed_type": "linear", "RBF_config": None, "in_keys": ["data"]},
        },
        "encoder_config_y": {
            "num_inputs": 1,
            "embedding_size": 16,
            "nan_handling_y_encoder": False,
            "max_num_classes": 10,
        },
        "decoder_config": {"num_classes": 10},
        **{"nlayers": 1, "nhead": 2, "embed_dim": 16, "hid_dim": 32, "features_per_group": 2, "dropout": 0.0},
        **{"feature_positional_embedding_type": "subortho", "pre_norm": True},
    }
    _save(path, config, FeaturesTransformer(**config))


def tabdpt(path):
    from safetensors.torch import save_file
    from tabdpt.model import TabDPTModel

    same = {"enc_cell_dim": 8, "regression_bin_count": 4, "regression_bin_min": -1, "regression_bin_max": 1, "nhead": 2}
    same |= {"nlayers": 1, "y_encoder_dim": 8, "num_col_attn_layers": 1, "n_thinking_rows": 2}
    renamed = {"n_out": ("max_num_classes", 4), "nhid": ("ff_dim", 32), "ninp": ("emsize", 16)}
    renamed |= {
        "num_features": ("max_num_features", 8),
        "base_len": ("min_eval_context", 8),
        "max_len": ("max_eval_context", 512),
    }
    model = TabDPTModel(dropout=0.0, use_flash=False, **same, **{key: value for key, (_, value) in renamed.items()})
    config = {"model": same | dict(renamed.values()), "training": {"dropout": 0.0}, "env": {}}
    save_file(_randomised(model).state_dict(), path, metadata={"cfg": json.dumps(config)})


def mitra(path):
    from autogluon.tabular.models.mitra._internal.models.tab2d import Tab2D

    _randomised(Tab2D(16, 10, 1, 2, "CLASSIFICATION", False, "", "cpu")).save_pretrained(str(path))


@cache
def random_checkpoint(name):
    pytest.importorskip(extra := DETECTORS[name].extra, reason=f"the {extra} extra is not installed")
    torch.manual_seed(0)
    globals()[name](path := Path(os.environ["VADKIT_CACHE"], f"{name}.ckpt"))
    return str(path)
