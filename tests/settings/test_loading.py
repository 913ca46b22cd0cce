"""The sources of settings, and the messages for mistakes in them."""

from pathlib import Path

import pytest

from remem.errors import UserError
from remem.settings import load_settings
from remem.settings.loading import parse_value

CASES = Path(__file__).parents[1] / "fixtures/cases"
MINE = '[portfolios.mine]\nstrategy = "constant"\n'


@pytest.fixture
def load(tmp_path):
    def from_text(text, encoding="utf-8"):
        (file := tmp_path / "remem.toml").write_text(text, encoding=encoding)
        return load_settings(file)

    return from_text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[risk]\nstoploss = 0", "Unknown setting risk.stoploss. Did you mean risk.stop_loss?"),
        ("[risk]\nfee_bps = 0", "Did you mean broker.fee_bps?"),
        ("fee_bps = 0", "must be inside a [section]. Did you mean broker.fee_bps?"),
        (MINE + "parms = {}", "Did you mean portfolios.mine.params?"),
        (MINE + "stop_loss = 0", "Did you mean portfolios.mine.risk.stop_loss?"),
        (MINE + "days = 9", "go in params = { days = ... }"),
        (MINE + "risk = { stoploss = 0 }", "Did you mean portfolios.mine.risk.stop_loss?"),
        (MINE + "risk = { fee_bps = 0 }", "Did you mean portfolios.mine.broker.fee_bps?"),
        ('[portfolio.mine]\nstrategy = "hold"', "Did you mean portfolios.mine.strategy?"),
        ('[llms.local]\nmodle = "m"', "Did you mean llms.local.model?"),
        ('[llm.local]\nprovider = "rules"', "Did you mean llms.local.provider?"),
        ('[[debate.characters]]\nname = "A"\nfocos = ""', "Did you mean debate.characters.focus?"),
        ("[portfolios.mine]", "Setting portfolios.mine needs a strategy"),
        (MINE + 'llm = "gone"', "Setting portfolios.mine.llm: there is no [llms.gone] table."),
        ('[[llm]]\nmodel = "m"', "Setting llm: it must be a table, with its keys under [llm]."),
        ("[risk]\n[risk]", "It is there twice"),
        ("[market]\ninterval = \u201c5m\u201d", "line 2 holds a left double quotation mark"),
        ("[risk]\nstop_loss = 0,1", "takes a decimal point"),
        ('[portfolios.a]\nstrategy = "C:\\my\\idea.py"', "Windows path in single quotes"),
        ("[a]\nb = " + "[" * 5000, "is nested more than 16 levels deep"),
        ("#" * 1_000_001, "over the limit of 1 MB"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_told_with_its_way_out(load, text, message):
    with pytest.raises(UserError) as refusal:
        load(text)
    assert message in str(refusal.value)


def test_a_no_break_space_is_named():
    with pytest.raises(UserError, match="line 2 holds a no-break space"):
        load_settings(CASES / "no-break-space.toml")


def test_a_choice_may_be_in_any_letter_case(load):
    assert load_settings(CASES / "provider-case.toml").llm.provider == "openai"
    assert load('[log]\nlevel = "DEBUG"').log.level == "debug"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_by_windows_is_read(load, encoding):
    settings = load('[[debate.characters]]\nname = "Zoë"\nfocus = "the café\u2019s news"', encoding)
    assert settings.debate.characters[0].name == "Zoë"


def test_the_environment_reaches_named_tables(load, monkeypatch):
    monkeypatch.setenv("REMEM_PORTFOLIOS__MY_IDEA__PARAMS__DAYS", "60")
    monkeypatch.setenv("REMEM_PORTFOLIOS__NEW__STRATEGY", "hold")
    monkeypatch.setenv("REMEM_PORTFOLIOS__NEW__RISK__STOP_LOSS", "0.02")
    monkeypatch.setenv("REMEM_LLMS__LOCAL", '{"provider": "rules"}')
    settings = load('[portfolios.My-idea]\nstrategy = "sma"\nparams = { fast = 2 }')
    assert settings.portfolios["My-idea"].params == {"fast": 2, "days": 60}
    assert settings.of_portfolio("new").risk.stop_loss == 0.02
    assert settings.llms["local"].provider == "rules"


def test_geminis_key_goes_only_to_gemini_models_without_their_own(load, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "shared")
    settings = load(
        '[llm]\nprovider = "Gemini"\n[llms.bare]\n[llms.own]\napi_key = "own"\n'
        '[llms.other]\nprovider = "openai"\nbase_url = "http://127.0.0.1:9/v1"\nmodel = "m"'
    )
    assert settings.llm.api_key.get_secret_value() == "shared"
    assert settings.llms["bare"].api_key.get_secret_value() == "shared"
    assert settings.llms["own"].api_key.get_secret_value() == "own"
    assert settings.llms["other"].api_key is None


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("30", 30),
        ("-.5", -0.5),
        ("1e3", 1000.0),
        ("10_000", 10_000),
        ("False", False),
        ("[10, 20]", [10, 20]),
        ("[BTCUSDT, ETHUSDT]", ["BTCUSDT", "ETHUSDT"]),
        ("{days = 3}", {"days": 3}),
        ('{"days": 3, "on": null}', {"days": 3, "on": None}),
        ("['a, b', 2]", ["a, b", 2]),
        ('[a, "b, c", 3]', ["a", "b, c", 3]),
        ('["a", {"b": 1}]', ["a", {"b": 1}]),
        ("[1, null]", [1, None]),
        ("[[1, 2], [3]]", [[1, 2], [3]]),
        ("[draft] buy", "[draft] buy"),
        ('"30"', "30"),
        ("1d", "1d"),
        ("007", "007"),
        ("nan", "nan"),
        ("2024-01-01", "2024-01-01"),
        ("rates, and news", "rates, and news"),
        ("", ""),
    ],
)
def test_a_typed_value_keeps_its_type(text, value):
    assert repr(parse_value(text)) == repr(value)
