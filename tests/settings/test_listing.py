"""What `remem config` prints, and what it does once it is saved."""

import json
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from remem.settings import Settings, load_settings
from remem.settings.listing import as_json, as_toml
from remem.settings.loading import with_overrides
from remem.settings.passwords import passwords_in

WORDS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="@*"), max_size=12)
PARAMETER = st.recursive(
    st.integers(-99, 99) | st.floats(allow_nan=False) | st.booleans() | WORDS | st.dates(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)
CHOICES = st.fixed_dictionaries(
    {},
    optional={
        "market.symbols": st.sampled_from(["btc/usdt", ["ETHUSDT", "SOLUSDT"]]),
        "exchange.venue": st.sampled_from(["binance", "Binance.US"]),
        "exchange.rest_url": st.sampled_from(["http://127.0.0.1:9", "https://testnet.binance.vision"]),
        "risk.max_symbol_exposure": st.just(0.5) | st.floats(0, 1),
        "broker.cash": st.decimals(1, 10**9, places=12),
        "llm.daily_calls": st.integers(0, 99),
        "debate.characters": st.lists(
            st.fixed_dictionaries({"name": st.sampled_from("ABC")}, optional={"focus": WORDS}),
            min_size=1,
            unique_by=lambda character: character["name"],
        ),
        "portfolios.hold.enabled": st.booleans(),
        "portfolios.main.risk.stop_loss": st.floats(0, 0.9),
        "portfolios.My-idea": st.fixed_dictionaries(
            {"strategy": st.just("idea.py"), "params": st.dictionaries(WORDS, PARAMETER, max_size=3)}
        ),
        "llms.local": st.just({"provider": "openai", "base_url": "http://127.0.0.1:9/v1", "model": "m"}),
        "llms.plain.provider": st.just("rules"),
    },
)


def saved(folder, text):
    (file := folder / "remem.toml").write_text(text, encoding="utf-8")
    return load_settings(file)


@given(choices=CHOICES)
def test_a_saved_listing_is_the_settings_it_was_printed_from(tmp_path_factory, choices):
    settings = load_settings(None, choices)
    again = saved(tmp_path_factory.mktemp("elsewhere"), as_toml(settings))
    assert again.model_dump() == settings.model_dump()
    assert again.risk.model_fields_set == settings.risk.model_fields_set
    assert as_toml(again) == as_toml(settings)


def test_the_listing_of_the_defaults_sets_nothing():
    assert not any(tomllib.loads(as_toml(Settings())).values())


def test_the_urls_follow_a_venue_edited_in_a_saved_listing(tmp_path):
    american = saved(tmp_path, as_toml(Settings()).replace('# venue = "binance"', 'venue = "binance.us"'))
    assert american.exchange.rest_url == "https://api.binance.us"
    back = saved(tmp_path, as_toml(american).replace('venue = "binance.us"', 'venue = "binance"'))
    assert back.exchange == Settings().exchange
    assert with_overrides(american, {"exchange.venue": "binance"}).exchange == Settings().exchange


def test_every_commented_line_can_be_uncommented(tmp_path):
    settings = saved(tmp_path, re.sub(r"(?m)^# ", "", as_toml(Settings())))
    assert settings.portfolios["mine"].strategy == str(tmp_path / "rotation.py")
    assert settings.llms[settings.portfolios["local"].llm].provider == "openai"
    assert settings.series["funding"].delay == "1h"
    rest = {"portfolios", "llms", "series"}
    assert settings.model_dump(exclude=rest) == Settings().model_dump(exclude=rest)


@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@db.example:6333",
        "https://:hunter2@db.example",
        "https://hunter2@db.example",
        "https://me:a@b/hunter2#@db.example",
        "me:hunter2@db.example:6333",
        "https://db.example/?limit=1&api_key=hunter2",
    ],
)
def test_a_password_in_any_url_is_hidden(url):
    settings = load_settings(None, {"portfolios.main.params.sources": [url], "llm.api_key": "hunter2"})
    for listing in (as_toml(settings), as_json(settings)):
        assert "hunter2" not in listing
        assert "db.example" in listing
    assert "hunter2" in passwords_in(url)[0]


def test_a_hidden_value_is_never_saved_as_stars(tmp_path):
    settings = load_settings(None, {"qdrant.url": "https://me:hunter2@db.example:6333"})
    assert json.loads(as_json(settings))["qdrant"]["url"] == "https://me:**********@db.example:6333"
    assert "a saved copy needs it written in again" in as_toml(settings)
    assert saved(tmp_path, as_toml(settings)).qdrant.url == ""


@pytest.mark.parametrize("url", ["http://127.0.0.1:8101/", "https://blog.example:443/@me", "me@example.org"])
def test_an_address_without_a_password_has_none(url):
    assert passwords_in(url) == []
