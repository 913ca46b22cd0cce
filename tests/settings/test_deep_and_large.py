"""What is nested too deeply is refused before it is worked on, wherever it comes from."""

import pytest

from remem.errors import UserError
from remem.settings.loading import load_settings, parse_value

DEEP_VALUES = {
    "a dotted key": "{" + "a." * 15_000 + "a=1}",
    "lists": "[" * 5_000 + "]" * 5_000,
    "fewer lists": "[" * 100 + "]" * 100,
    "tables": "{a.a.a.a=" * 200 + "1" + "}" * 200,
}


@pytest.mark.parametrize(
    "text",
    [
        "a." * 15_000 + "a=1",
        "a." * 400_000 + "a=1",
        "a." * 400_000,
        "[" + "a . " * 200_000 + "a]",
        "[[" + '\'a\'."\\"".' * 80_000 + "a]]",
        *(f"[portfolios.mine.params]\nx = {value}" for value in DEEP_VALUES.values()),
    ],
    ids=len,
)
def test_a_deep_file_is_refused(tmp_path, text):
    (file := tmp_path / "remem.toml").write_text(text)
    with pytest.raises(UserError, match=r"remem\.toml is nested more than 16 levels"):
        load_settings(file)


@pytest.mark.parametrize("value", [*DEEP_VALUES.values(), '{"a":' * 5_000 + "1" + "}" * 5_000], ids=len)
def test_a_deep_value_is_refused_in_a_flag_and_in_a_variable(monkeypatch, value):
    with pytest.raises(UserError, match="nested more than"):
        parse_value(value)
    monkeypatch.setenv("REMEM_MARKET__SYMBOLS", value)
    with pytest.raises(UserError, match="nested more than"):
        load_settings()


def test_a_deep_key_is_refused_in_a_flag_and_in_a_variable(monkeypatch):
    with pytest.raises(UserError, match="nested more than"):
        load_settings(overrides={"a." * 5_000 + "a": 1})
    monkeypatch.setenv("REMEM_" + "A__" * 5_000 + "A", "1")
    with pytest.raises(UserError, match="nested more than"):
        load_settings()


@pytest.mark.parametrize("key", ["market.symbols", "notify.urls"])
def test_a_deep_list_within_a_text_is_refused(key):
    with pytest.raises(UserError, match=f"Setting {key}"):
        load_settings(overrides={key: "[" * 5_000})


def test_nested_parameters_are_read():
    assert parse_value("{a.b.c = [[1], {d = [2]}]}") == {"a": {"b": {"c": [[1], {"d": [2]}]}}}


@pytest.mark.parametrize("line", ["cash = 0x" + "f" * 800_000, "cash" * 200_000 + " = 1"], ids=len)
def test_an_endless_word_is_refused(tmp_path, line):
    (file := tmp_path / "remem.toml").write_text(f"[broker]\n{line}")
    with pytest.raises(UserError, match="over 10,000 characters"):
        load_settings(file)


def test_endless_portfolios_are_refused():
    with pytest.raises(UserError, match="up to 1,000"):
        load_settings(overrides={"portfolios": {f"p{at}": {"strategy": "hold"} for at in range(1_001)}})
