from functools import cache

import pytest

from vadkit.mil import text_encoder


@pytest.fixture(scope="package", autouse=True)
def text_model_loaded_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_encoder, "load_text_model", cache(text_encoder.load_text_model))
        yield
