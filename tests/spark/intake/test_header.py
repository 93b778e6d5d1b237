import pytest

from cezij_core.errors import CezijError
from cezij_core.spark.intake.files import decode_head
from cezij_core.spark.intake.header import find_header

ROWS = "1;2026-01-02;4,99\n2;2026-01-03;1,50\n"


@pytest.mark.parametrize("wanted", [["player_id", "usd"], []])
@pytest.mark.parametrize(
    "above", ["", "sep=;\n", "Sales, January\n\n", "Exported;2026-02-01\n;;\n", "Who;;What\n"]
)
def test_the_header_is_found_below_titles(above, wanted):
    header = find_header(f"{above}Player ID;Day ;USD;\n{ROWS}", wanted, "f.csv")
    assert (header.separator, header.names) == (";", ("Player ID", "Day", "USD"))
    assert len(header.lines) == above.count("\n") + 1


def test_a_missing_column_is_named_with_those_that_exist():
    with pytest.raises(CezijError, match=r"no column 'used'. Did you mean 'usd'\?.*pid, day, usd"):
        find_header(f"pid;day;usd\n{ROWS}", ["pid", "used"], "f.csv")


def test_a_column_that_occurs_twice_is_not_guessed():
    with pytest.raises(CezijError, match="2 columns named 'usd'"):
        find_header(f"pid;usd;usd\n{ROWS}", ["usd"], "f.csv")


def test_only_a_quote_that_closes_joins_lines():
    assert find_header('a,b\n1,"x\ny"\n2,z\n', ["a"], "f.csv").multiline
    assert not find_header('a,b\n1,"x\n2,z\n', ["a"], "f.csv").multiline


@pytest.mark.parametrize(
    ("head", "cause"),
    [
        ("a,b\n1,é\n".encode("cp1252"), "not UTF-8"),
        ("a,b\n".encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04", "workbook"),
        (b"\x1f\x8b\x08", "gzipped"),
    ],
)
def test_other_kinds_of_file_are_named(head, cause):
    with pytest.raises(CezijError, match=cause):
        decode_head(head, "f.csv")
