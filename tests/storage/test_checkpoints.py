import numpy as np
import pytest

from cezij_core.storage.checkpoints import Checkpoints
from cezij_core.storage.files import LocalFiles


def test_nested_arrays_and_numbers_come_back_exactly(tmp_path):
    checkpoints = Checkpoints(LocalFiles(), str(tmp_path))
    assert checkpoints.load("split") is None
    checkpoints.save("split", {"path": [{"kept": np.eye(2, dtype=bool), "bic": 0.1 + 0.2}]})
    (step,) = checkpoints.load("split")["path"]
    np.testing.assert_array_equal(step["kept"], np.eye(2, dtype=bool), strict=True)
    assert step["bic"] == 0.1 + 0.2


def test_nothing_is_pickled(tmp_path):
    with pytest.raises(ValueError, match="allow_pickle"):
        Checkpoints(LocalFiles(), str(tmp_path)).save("split", {"a": np.array([object()])})
