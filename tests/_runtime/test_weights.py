import huggingface_hub
import pytest
import torch
from huggingface_hub import constants

from vadkit import VadkitError
from vadkit._runtime import weights
from vadkit._runtime.weights import download_from_hub, download_model_folder


@pytest.mark.parametrize("download", [download_model_folder, lambda name: download_from_hub(name, "weights.bin")])
def test_the_hubs_telemetry_is_off_during_a_download_and_as_it_was_after(download, monkeypatch):
    def refuse(*_arguments, **_options):
        raise OSError(f"telemetry is off: {constants.HF_HUB_DISABLE_TELEMETRY}")

    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    for function in ("snapshot_download", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, function, refuse)
    with pytest.raises(VadkitError, match="telemetry is off: True"):
        download("made-up/model")
    assert constants.HF_HUB_DISABLE_TELEMETRY is False


def test_a_checkpoints_hash_is_remembered_until_the_file_is_touched(tmp_path, monkeypatch):
    path, reads = tmp_path / "weights.pt", []

    def hashed(reader="a"):
        return weights.hash_checkpoint(path, lambda path: reads.append(path) or weights.read_checkpoint(path), reader)

    torch.save({"layer": torch.zeros(3)}, path)
    assert hashed() == hashed() and len(reads) == 2  # a file that is so new may change unseen
    monkeypatch.setattr(weights, "_SETTLED_SECONDS", -1)
    first = hashed()
    assert hashed() == first and len(reads) == 3
    assert hashed("b") == first and len(reads) == 4
    torch.save({"layer": torch.ones(300)}, path)
    assert hashed() == weights.hash_weights({"layer": torch.ones(300)})
