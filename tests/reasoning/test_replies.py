"""Reading what models really write."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from remem.llm.replies import read_views


def reply(action="decrease", confidence=0.8, name="asset_1"):
    return json.dumps({"opinions": {name: {"action": action, "confidence": confidence}}})


DRAFT = reply("increase")
CLEAR = {
    "a draft in thinking that has no opening tag": f"A draft: {DRAFT} No.</think> {reply()}",
    "a draft between tags": f"<think>{DRAFT}</think>\n```json\n{reply()}\n```",
    "an unfinished draft": f"<think>{DRAFT[:-9]}</think>{reply()}",
    "a draft, then a correction": f"{DRAFT} On second thought: {reply()}",
    "a percentage": reply(confidence=80),
    "a percentage in text": reply(confidence="80%"),
    "a trader's word": reply("SELL"),
    "no wrapper": '{"asset_1": {"action": "decrease", "confidence": 0.8}}',
    "one bare opinion": '{"action": "decrease", "confidence": 0.8}',
    "a list": '{"opinions": [{"asset": "Asset 1", "action": "decrease", "confidence": 0.8}]}',
    "single quotes and a trailing comma": "{'opinions': {'asset_1': {'action': 'sell', 'confidence': .8,}}}",
}
UNCLEAR = {
    "thinking that never ends": f"<think>{DRAFT}",
    "a draft, and an answer that is cut off": f"{DRAFT}</think>{reply()[:-5]}",
    "a draft, and no answer": f"{DRAFT}</think> I cannot say.",
    "a negation": reply("do not sell"),
    "two sides": reply("buy or sell"),
    "a mark that may be out of ten": reply(confidence=8),
    "a negative confidence": reply(confidence=-0.5),
    "another asset": reply(name="asset_2"),
    "endless nesting": '{"opinions":' * 20_000,
}


@pytest.mark.parametrize("case", CLEAR)
def test_a_reply_whose_meaning_is_clear_is_read(case):
    view = read_views(CLEAR[case], ["asset_1"]).opinions["asset_1"]
    assert (view.action, view.confidence) == ("decrease", 0.8)


@pytest.mark.parametrize("case", UNCLEAR)
def test_a_reply_whose_meaning_is_unclear_is_no_opinion(case):
    assert read_views(UNCLEAR[case], ["asset_1"]).opinions == {}


def test_one_bad_opinion_does_not_cost_the_others_and_long_lists_are_trimmed():
    good = {"action": "strong buy", "confidence": 1, "cited": list(range(1, 9))}
    text = json.dumps({"opinions": {"asset_1": {"action": "moon"}, "asset_2": good}})
    ((name, view),) = read_views(text, ["asset_1", "asset_2"]).opinions.items()
    assert (name, view.action, view.cited) == ("asset_2", "significantly_increase", [1, 2, 3, 4, 5])


@given(
    st.lists(st.sampled_from([*'{}[]":,\\', "</think>", "<think>", '"action"', '"opinions"', "1", reply()]))
)
def test_any_text_gives_only_the_assets_that_were_asked_about(pieces):
    assert set(read_views("".join(pieces), ["asset_1"]).opinions) <= {"asset_1"}
