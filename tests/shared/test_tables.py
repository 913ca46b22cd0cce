"""The commands' tables never split a name or a number."""

import sys

from remem_cli.output.printing import print_table

HEADER = ["Portfolio", "Strategy", "Net return", "Fees", "Max drawdown", "Exposure", "Fills", "State"]
ROW = ["no_strategy", "slow_trend", "+1234.56%", "10.25%", "12.34%", "100%", "12,345", "reducing"]


def test_without_a_terminal_each_row_is_one_line_however_wide(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    row = ["a_name_" * 30, "two words", *ROW[2:]]
    print_table("", HEADER, [row])
    assert " ".join(row).split() in [line.split() for line in capsys.readouterr().out.splitlines()]


def test_the_standings_fit_a_terminal_of_eighty_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table("", HEADER, [ROW, ["local", "debate (a model with a long name)", *ROW[2:]]])
    assert ROW in [line.split() for line in capsys.readouterr().out.splitlines()]
