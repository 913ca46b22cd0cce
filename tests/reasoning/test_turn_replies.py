"""What is taken from the reply of a model that decides alone, and what it is told of the rest."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from remem.contracts.answers import Overruled, PostedTarget
from remem.contracts.executor import MarginStatus, RecentFill
from remem.contracts.reasoning import ModelAnswer, ModelPosition
from remem.debate.forums import Forum
from remem.errors import UserError
from remem.llm.names import public_name
from remem.llm.prompts import Prompt
from remem.llm.provider import estimate_tokens
from remem.llm.sample import NOW
from remem.llm.speaker import Voice
from remem.times import HOUR
from remem.turns.instructions import Instructions
from remem.turns.replies import TurnPrompt, read_answer
from remem.turns.sample import SAMPLE_HOLDINGS, sample_scene
from remem.turns.speaker import ModelVoice
from tests.support.bots import make_settings
from tests.support.orders import FUTURES
from tests.support.speakers import full_turn

NAMES = {"A": "asset_1", "B": "asset_2", "C": "asset_3"}
MARGIN = MarginStatus(
    leverage=1.5, max_leverage=2, free=2_500, maintenance=60, liquidation_distance=0.66, liquidations=1
)


def read(reply, held=None, coins=(), margin=None):
    holdings = SAMPLE_HOLDINGS.model_copy(update={"weights": held or {}, "margin": margin})
    asked = TurnPrompt(Prompt.blank("m")._replace(names=NAMES), {"A": 100.0, "B": 2.0}, coins, holdings)
    return read_answer(asked, reply if isinstance(reply, str) else json.dumps(reply))


def taken(answer):
    return {each.symbol: (each.weight, each.stop_loss, each.take_profit) for each in answer.positions}


@pytest.mark.parametrize(
    "reply",
    [
        {"positions": {"asset_1": {"weight": 0.3, "stop_loss": 0.05, "take_profit": 0.1}, "asset_2": None}},
        {"positions": {"Asset 1": {"weight": "30%", "stopLoss": -0.05, "take_profit": "0,1"}}},
        {
            "result": {
                "positions": [{"asset": "asset_1", "weight": 0.3, "stop_loss": "5 %", "take_profit": 0.1}]
            }
        },
        '<think>{"positions": {"asset_2": 1}}</think>```json\n'
        "{positions: {'asset_1': {weight: .3, stop_loss: 0.05, take_profit: 0.1,}}}\n```",
    ],
)
def test_whatever_has_a_clear_meaning_is_read(reply):
    assert (taken(answer := read(reply)), answer.mistakes) == ({"A": (0.3, 0.05, 0.1)}, [])


@pytest.mark.parametrize(
    ("position", "words"),
    [
        ({"weight": 30}, "its weight was 30"),
        ({"weight": -0.2}, "nothing can be sold short"),
        ({"weight": 0.2, "side": "short"}, "nothing can be sold short"),
        ({"weight": "NaN"}, 'its weight was "NaN", which is no number'),
        ({"weight": True}, "which is no number"),
        ({"stop_loss": 0.1}, "it had no weight"),
        ({"weight": 0.2, "stop_loss": 95}, "its stop_loss was no fraction"),
        ({"weight": 0.2, "take_profit": 110}, "its take_profit was no fraction"),
        ({"weight": 0.2, "take_profit": -0.1}, "its take_profit was no fraction"),
    ],
)
def test_a_position_that_is_unclear_stays_as_it_is_and_the_others_are_taken(position, words):
    answer = read({"positions": {"asset_1": position, "asset_2": 0.5}})
    assert taken(answer) == {"B": (0.5, None, None)}
    assert answer.mistakes[0].startswith("A was left as it was") and words in answer.mistakes[0]


def test_nothing_is_dropped_in_silence():
    twice = '{"positions": {"asset_1": {"weight": 0.1}, "asset_1": {"weight": 0.2}}}'
    assert "more than one weight" in read(twice).mistakes[0]
    answer = read(
        {"positions": {"asset_1": {"weight": 0.2, "leverage": 5}, "asset_3": 0.1}}, coins=["A", "C"]
    )
    assert taken(answer) == {"A": (0.2, None, None)}
    assert answer.mistakes == [
        "You scored fewer than two assets, so you missed that round.",
        "A position has no key leverage, so that was not used for A.",
        "C is none of the assets that you can trade.",
    ]


def test_purchases_are_cut_to_what_the_positions_that_stay_leave():
    answer = read({"positions": {"asset_1": 0.7, "asset_2": 0.4}}, held={"A": 0.1, "C": 0.4})
    assert taken(answer) == {"A": (0.4, None, None), "B": (0.2, None, None)}
    assert "added up to 1.50. Each purchase was cut by 50%" in answer.mistakes[0]


@pytest.mark.parametrize(
    "reply",
    ["Buy.", '{"note": "Buy."}', '{"positions": "all in"}', '{"positions": {"asset_1": {"weight": 0.3'],
)
def test_a_reply_without_positions_is_unusable(reply):
    assert read(reply) is None


def test_scores_and_the_note_are_read_and_name_the_real_symbols():
    reply = {"positions": {}, "scores": {"asset_1": 0.5, "asset_3": -1}, "note": "Asset_2\nleads."}
    answer = read(reply, coins=["A", "C"])
    assert (answer.positions, answer.scores, answer.note) == ([], {"A": 0.5, "C": -1}, "B leads.")


VALUES = st.recursive(
    st.none() | st.floats() | st.text(max_size=5) | st.floats(0, 1),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from([*NAMES.values(), "weight", "stop_loss", "take_profit", "asset"]), inner
        )
    ),
)


@given(VALUES, st.floats(0, 1))
def test_any_reply_gives_weights_and_exits_that_can_be_traded(positions, held):
    answer = read({"positions": positions}, held={"B": held})
    weights = {"B": held} | {each.symbol: each.weight for each in answer.positions} if answer else {}
    assert sum(weights.values()) <= 1.001 and min(weights.values(), default=0) >= 0
    assert all(0 <= (each.stop_loss or 0) < 1 for each in (answer.positions if answer else ()))


async def prompt_of(scene, holdings=SAMPLE_HOLDINGS, *, anonymous=True, turns=(), **forum):
    settings = make_settings()
    voice = ModelVoice(
        replace(Forum("p", "default", "4h", "Buy dips."), **forum), settings, settings.timescale
    )
    voice.anonymous = anonymous
    return (await voice.question(scene, holdings, turns)).prompt.request


async def test_a_prompt_shows_cash_limits_exits_fills_and_what_a_limit_changed():
    scene = sample_scene(make_settings().timescale)
    symbol = scene.cases[0].topic.symbol
    account = {
        "cash": 6_000.0,
        "weights": {symbol: 0.4},
        "entry_prices": {symbol: 100.0},
        "orders": {symbol: PostedTarget(weight=0.4, stop=108)},
        "limits": {"max_symbol_exposure": 0.4, "cooldown_minutes": 120},
        "fills": [
            RecentFill(
                symbol=symbol, side="BUY", time=NOW - 3 * HOUR, quantity=30, price=100, priced_by="open"
            )
        ],
        "overruled": {symbol: Overruled(reason="exposure_limit", asked=0.9, allowed=0.4)},
    }
    request = await prompt_of(scene, SAMPLE_HOLDINGS.model_copy(update=account))
    assert "Buy dips." in request.system and symbol not in request.prompt
    for line in (
        "Equity 10,000.00, of which 6,000.00 is cash (a weight of 0.600).",
        "asset_1: weight 0.400, result +20.00%, stop_loss 0.100, take_profit none.",
        "One asset may be at most 40% of equity. After a sale you cannot buy again for 2 hours.",
        "3 hours ago: bought asset_1 for 3,000 (the price has moved +20.00% since).",
        "You asked for 0.900 of asset_1, and the exposure limit left it at 0.400.",
        "A network upgrade goes live.",
    ):
        assert line in request.prompt, line
    forgetful = (await prompt_of(scene, anonymous=False, remembers=False)).prompt
    assert (
        f"# {symbol}\nPrice 120." in forgetful and "upgrade" not in forgetful and "similar" not in forgetful
    )


async def test_twenty_coins_and_their_panel_fit_the_default_prompt():
    request = await prompt_of(sample_scene(make_settings().timescale, 20, 20))
    asked = request.schema["properties"]
    assert (len(asked["positions"]["required"]), len(asked["scores"]["required"])) == (20, 20)
    assert estimate_tokens(request.system, request.prompt) <= 8_000


@pytest.mark.parametrize(
    "source",
    [
        "Buy when it looks cheap.",
        "{% for each in assets %}{{ each.name }}{% endfor %} {{ horizon }} {{ character.name }}",
    ],
)
def test_a_template_that_shows_no_market_data_is_refused(tmp_path, source):
    (path := tmp_path / "blind.jinja").write_text(source)
    settings = make_settings({"llm.template": str(path)})
    with pytest.raises(UserError, match=r'shows no market data.*strategy = "model"'):
        Voice(Forum(llm="default"), settings, settings.timescale)
    path.write_text(source + "{{ assets[0].price }}")
    assert Voice(Forum(llm="default"), settings, settings.timescale).name.startswith("gemini")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_instructions_read_alike_however_they_were_saved(tmp_path, encoding):
    text = "Kaufe günstig, aber nie mehr als die Hälfte.\nSetze für jeden Kauf einen Stopp."
    (path := tmp_path / "told.txt").write_bytes(f"{text}\n".replace("\n", "\r\n").encode(encoding))
    assert Instructions.of("", str(path)) == Instructions.of(text, "")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b" \n", "is empty"),
        (b"a" * 20_001, "over 20,000"),
        (b"PK\x03\x04\x00\x00\x08" * 9, "not plain text"),
        (None, "Cannot read"),
    ],
    ids=["empty", "long", "binary", "missing"],
)
def test_a_file_that_holds_no_instructions_is_refused(tmp_path, content, words):
    if content:
        (tmp_path / "told.txt").write_bytes(content)
    with pytest.raises(UserError, match=words):
        Instructions.of("", str(tmp_path / "told.txt"))


@pytest.mark.parametrize("path", ["/home/a/q.gguf", "~/a/q.gguf", "models/a/q.gguf", "C:\\Users\\a\\q.gguf"])
def test_a_model_that_is_called_by_a_path_is_shown_without_its_folders(path):
    assert public_name(path).startswith("q.gguf #") and public_name(path) != public_name("/else/q.gguf")
    assert public_name("deepseek/deepseek-chat") == "deepseek/deepseek-chat"


@pytest.mark.parametrize("exits", [(0.05, 0.1), (-0.05, -0.1)])
def test_on_margin_a_short_is_taken_with_its_exits_as_distances(exits):
    short = {"weight": -1.5, "stop_loss": exits[0], "take_profit": exits[1]}
    answer = read({"positions": {"asset_1": short, "asset_2": "50%"}}, margin=MARGIN)
    assert (taken(answer), answer.mistakes) == ({"A": (-1.5, 0.05, 0.1), "B": (0.5, None, None)}, [])


@pytest.mark.parametrize(
    ("position", "words"),
    [
        ({"weight": -30}, "a fraction from -2 to 2"),
        ({"weight": 0.2, "side": "short"}, "A short's weight is negative"),
        ({"weight": -0.2, "side": "long"}, "its side said otherwise"),
        ({"weight": -0.2, "take_profit": 1}, "0.1 for 10% below the price"),
        ({"weight": -0.2, "stop_loss": 5}, "0.05 for 5% above the price"),
    ],
)
def test_on_margin_an_unclear_short_stays_as_it_is(position, words):
    answer = read({"positions": {"asset_1": position}}, margin=MARGIN)
    assert answer.positions == [] and words in answer.mistakes[0]


@pytest.mark.parametrize(
    ("held", "asked", "allowed"),
    [
        ({"C": -1}, (1.5, -0.5), (0.75, -0.25)),
        ({"A": 1, "B": -0.5, "C": 0.5}, (-1.5, -1), (-0.75, -0.75)),  # all of a flip is new
        ({"A": -1.5, "B": 1}, (1.4, 1), (1.4, 1)),  # prices have carried it past 2, and it adds nothing
        ({"A": -1.5, "B": 1}, (-1.5, 1.2), (-1.5, 1)),
    ],
)
def test_on_margin_only_what_raises_the_sizes_past_the_limit_is_cut(held, asked, allowed):
    answer = read({"positions": dict(zip(("asset_1", "asset_2"), asked, strict=True))}, held, margin=MARGIN)
    assert (tuple(each.weight for each in answer.positions), bool(answer.mistakes)) == (
        allowed,
        asked != allowed,
    )


async def test_on_margin_a_prompt_shows_margin_and_funding_and_judges_by_the_sign():
    scene = sample_scene(make_settings().timescale)
    short, other = (case.topic.symbol for case in scene.cases)
    sale = RecentFill(
        symbol=short, side="SELL", time=NOW - HOUR, quantity=100, price=150, priced_by="open", effect="flip"
    )
    account = {
        "margin": MARGIN,
        "cash": 25_000.0,
        "funding": -3.5,
        "funding_rates": {short: 0.0001, other: -0.0025},
        "weights": {short: -1.5},
        "entry_prices": {short: 150.0},
        "orders": {short: PostedTarget(weight=-1.5, stop=132, take_profit=90)},
        "limits": {"stop_loss": 0.2},
        "fills": [sale],
        "overruled": {
            short: Overruled(reason="close_only", asked=None, allowed=0),
            other: Overruled(reason="liquidation", asked=None, allowed=0),
        },
    }
    calls = [
        ModelPosition(symbol=each, weight=-1, price=price) for each, price in ((short, 150), (other, 100))
    ]
    turns = [(NOW - HOUR, ModelAnswer(positions=calls))]
    request = await prompt_of(scene, SAMPLE_HOLDINGS.model_copy(update=account), turns=turns)
    for words in ("may go long or short", "from -2 to 2. A negative weight is a short"):
        assert words in request.system
    for line in (
        "Equity 10,000.00, of which 2,500.00 is free margin. Leverage 1.500, of at most 2.",
        "You are liquidated if every price goes 66.0% against your positions.\nLiquidations so far: 1.",
        "less received: -3.50. Last funding rates: asset_1 +0.0100%, asset_2 -0.2500%.\n",
        "asset_1: weight -1.500, result +20.00%, stop_loss 0.100, take_profit 0.250.",
        "A position whose price goes 20% against its entry is closed",
        "sold asset_1 for 15,000, which flipped from long to short (the price has moved -20.00% since).",
        "asset_1 was closed and not flipped",
        "asset_2 was liquidated",
        "-20.00% since, in your favour), asset_2 to -1.000 (the price has moved +20.00% since, against you).",
    ):
        assert line in request.prompt, line
    assert not [word for word in ("cash", "spot", "25,000") if word in request.system + request.prompt]


def test_a_debate_on_perpetuals_is_told_of_that_venue_its_fees_and_funding():
    settings = make_settings(FUTURES)
    system = Voice(Forum(llm="default"), settings, settings.timescale).prompt_for(full_turn()).request.system
    assert "perpetual futures that is never short" in system and "spot" not in system
    assert "costs 0.12%" in system and "pays funding" in system
