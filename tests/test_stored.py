"""Files in released formats keep their meaning. Never regenerate `stored/`; add to it. Its data is simulated."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose

from mutstudy import InputError, predict
from mutstudy.evaluation.cache import Fit
from mutstudy.models.serialization import deserialize_model, serialize_model

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_model_of_format_1_gives_its_original_probabilities(write_file, is_rewritten):
    content = Fit.load(STORED / "fit-1.npz").stored_model
    if is_rewritten:
        content = serialize_model(deserialize_model(content))
    table = predict(STORED / "simulated.maf", model=write_file(content, "model.safetensors"))
    assert_allclose(table.p_LGG, [0.742666, 0.28333], atol=1e-4)
    assert table.candidates.tolist() == ["LGG,PAAD", "PAAD,LGG"]


def test_a_model_of_format_1_with_weights_that_are_not_finite_is_refused(write_file):
    arrays = safetensors.numpy.load(Fit.load(STORED / "fit-1.npz").stored_model)
    arrays["networks.out"] = arrays["networks.out"] * np.float16("nan")
    with pytest.raises(InputError, match="not finite"):
        predict(STORED / "simulated.maf", model=write_file(safetensors.numpy.save(arrays), "model.safetensors"))
