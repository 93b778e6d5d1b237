from cezij_core import progress


def test_short_work_prints_nothing(capsys):
    with progress.task("Counting", total=3) as work:
        work.advance()
    assert capsys.readouterr().err == ""


def test_long_work_prints_plain_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    with progress.task("Fitting splits", total=20) as work:
        work.advance(3, "lambda 0.1")
    assert capsys.readouterr().err == "  Fitting splits: 3 of 20, lambda 0.1\n"


def test_a_note_is_printed_and_kept_once(capsys):
    with progress.collect_notes() as notes:
        for _ in range(2):
            progress.note("Read s3a://id:hunter2@logs/a.")
    assert notes == ["Read s3a://***@logs/a."]
    assert capsys.readouterr().err == "  Note: Read s3a://***@logs/a.\n"
