"""What a model is told, from the built-in template and from a user's."""

from dataclasses import replace

import numpy as np
import pytest

from remem.debate.forums import Forum
from remem.errors import UserError
from remem.llm import charts
from remem.llm.provider import estimate_tokens
from remem.llm.sample import sample_turns
from remem.llm.speaker import Voice
from remem.llm.templates import built_in_source
from tests.support.bots import make_settings
from tests.support.markets import from_closes
from tests.support.speakers import full_cases


def voice_and_turn(**llm):
    settings = make_settings({f"llm.{key}": value for key, value in llm.items()})
    turn = sample_turns(settings.debate.characters[0], settings.timescale, in_charge=True)[0]
    return Voice(Forum("mine", "default"), settings, settings.timescale), turn


def test_a_model_in_charge_sees_its_position_both_timescales_and_its_past_calls():
    voice, turn = voice_and_turn()
    request = voice.prompt_for(turn).request
    for words in ("entry price 98.333, result +1.69%", "1h bars", "1d bars", "RSI", "In the 7 days after"):
        assert words in request.prompt
    assert "the verdict was increase. The price has moved +1.69% since" in request.prompt
    assert "significantly_decrease: lower it by 50 points" in request.system


def test_only_the_real_market_is_named_and_priced():
    voice, turn = voice_and_turn()
    past = voice.prompt_for(turn).request.prompt
    voice.anonymous = False
    assert "# asset_1\nPrice 100." in past
    assert "DEMO" not in past
    assert "# DEMOUSDT\nPrice 120." in voice.prompt_for(turn).request.prompt


@pytest.mark.parametrize(("symbols", "limit"), [(4, 8000), (20, 8000), (4, 2500)])
def test_a_prompt_keeps_every_symbol_within_its_limit_of_tokens(symbols, limit):
    voice, turn = voice_and_turn(max_prompt_tokens=limit)
    prompt = voice.prompt_for(replace(turn, cases=full_cases(symbols)))
    assert estimate_tokens(prompt.request.system, prompt.request.prompt) <= limit
    assert len(prompt.names) == symbols


def test_an_edited_template_is_used_and_speaks_under_a_name_of_its_own(tmp_path):
    path, names = tmp_path / "mine.jinja", set()
    for motto in ("Be brave.", "Be wary."):
        path.write_text(f"{motto}\n{built_in_source()}", encoding="utf-8-sig", newline="\r\n")
        voice, turn = voice_and_turn(template=str(path))
        assert voice.prompt_for(turn).request.system.startswith(motto)
        names.add(voice.name)
    assert len(names) == 2


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("Hello\n{% if %}", "line 2"),
        ("Hello\n\n{{ asets }}", "line 3: 'asets' is undefined"),
        ("{{ assets.__class__.__mro__ }}", "unsafe"),
        ("", "empty"),
        ("word " * 15_000, "max_prompt_tokens"),
    ],
    ids=["syntax", "a misspelt name", "outside the sandbox", "empty", "too long"],
)
def test_a_faulty_template_is_refused_before_anything_is_asked(tmp_path, source, words):
    (path := tmp_path / "mine.jinja").write_text(source)
    with pytest.raises(UserError, match=words):
        voice_and_turn(template=str(path))


def test_indicators_have_their_textbook_values():
    zigzag = 100 + np.cumsum([0, *[2, -1] * 7])
    assert charts.relative_strength(zigzag.astype(float)) == pytest.approx(100 * 2 / 3)
    assert charts.average_true_range(from_closes(zigzag)) == pytest.approx(1.5)
    assert charts.bollinger_position(np.array([99.0, 101.0] * 10)) == pytest.approx(0.75)
    assert charts.macd_histogram(np.arange(400.0)) == pytest.approx(0, abs=1e-6)
