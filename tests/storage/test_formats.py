import csv
import io
import json
from datetime import date

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from cezij_core.storage.formats import csv_bytes, csv_frame, json_bytes, text_columns


def test_text_is_no_formula_in_a_spreadsheet():
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "-A1", "-1", "a=b"], "estimate": -1.5})
    rows = list(csv.reader(io.StringIO(csv_bytes(frame).decode())))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'@x", "'-A1", "-1", "a=b"]
    assert rows[1][1] == "-1.5"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text("'=+-@\t\r\n\",07NAé ", min_size=1), min_size=1), st.floats())
def test_a_frame_comes_back_as_it_was(levels, number):
    frame = pd.DataFrame({"level": levels, "estimate": number})
    back = csv_frame(csv_bytes(frame), text_columns(frame))
    pd.testing.assert_frame_equal(back, frame, check_exact=True)


def test_json_is_strict():
    value = {"a": np.array([1.0, np.nan]), "b": np.int64(2), "c": date(2024, 1, 2)}
    assert json.loads(json_bytes(value)) == {"a": [1.0, None], "b": 2, "c": "2024-01-02"}
