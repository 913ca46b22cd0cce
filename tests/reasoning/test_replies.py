"""Reading what models really write."""

# ruff: noqa: RUF001

import json
import re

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
    "a draft, and straight after it an answer that is cut off": f"{DRAFT}{reply()[:-5]}",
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


def said(action, confidence=0.8, **more):
    return json.dumps({**more, "action": action, "confidence": confidence})


REPEATS = {
    "a key of the opinions": '{"opinions": {"asset_1": <1>, "asset_1": <2>}}',
    "a key in two spellings": '{"opinions": {"Asset 1": <1>, "asset_1": <2>}}',
    "a key with no wrapper": '{"asset_1": <1>, "asset_1": <2>}',
    "a key with no braces around": '"asset_1": <1>, "asset_1": <2>',
    "a key without quotes": "{opinions: {asset_1: <1>, asset_1: <2>,}}",
    "a key in single quotes": "{'opinions': {'asset_1': <1> 'asset_1': <2>}}",
    "a key in full-width marks": "｛“opinions”：｛“asset_1”：<1>，“asset_1”：<2>｝｝",
    "a key inside and outside the wrapper": '{"opinions": {"asset_1": <1>}, "asset_1": <2>}',
    "the wrapper": '{"opinions": {"asset_1": <1>}, "opinions": {"asset_1": <2>}}',
    "another wrapper": '{"result": {"asset_1": <1>}, "result": {"asset_1": <2>}}',
    "the action": '{"opinions": {"asset_1": {"action": "<a>", "confidence": 0.8, "Action": "<b>"}}}',
    "the action in a list": '{"opinions": [{"action": "<a>", "confidence": 0.8, "action": "<b>"}]}',
    "entries of a list": '{"opinions": [<named 1>, <named 2>]}',
    "entries without names": '{"opinions": [<1>, <2>]}',
    "entries under their names": '{"opinions": [{"asset_1": <1>}, {"asset_1": <2>}]}',
    "a list under the name": '{"opinions": {"asset_1": [<1>, <2>]}}',
    "a bare list": "[<named 1>, <named 2>]",
    "a bare list without names": "```json\n[<1>, <2>]\n```",
    "a bare list with a comment": "[<named 1>, // my view\n<named 2>]",
    "lines": "<named 1>\n<named 2>",
    "whole replies": '```json\n{"opinions": {"asset_1": <1>}}\n```\n```json\n{"asset_1": <2>}\n```',
    "alternatives": "<1> or <2>",
}


def repeated(shape, first, second):
    text = REPEATS[shape].replace("<a>", first).replace("<b>", second)
    for number, action in enumerate((first, second), start=1):
        text = text.replace(f"<{number}>", said(action))
        text = text.replace(f"<named {number}>", said(action, asset="asset_1"))
    return text


@pytest.mark.parametrize("shape", REPEATS)
def test_a_repeat_is_read_only_if_it_agrees(shape):
    for other in ("increase", "hold", "significantly_decrease", "do not sell"):
        assert read_views(repeated(shape, "decrease", other), ["asset_1"]).opinions == {}
        assert read_views(repeated(shape, other, "decrease"), ["asset_1"]).opinions == {}
    view = read_views(repeated(shape, "decrease", "sell"), ["asset_1"]).opinions["asset_1"]
    assert (view.action, view.confidence) == ("decrease", 0.8)


@pytest.mark.parametrize("confidences", [(0.9, 0.4), (0.4, 0.9)])
def test_of_repeats_that_agree_the_lowest_confidence_counts(confidences):
    text = " ".join(said("buy", confidence) for confidence in confidences)
    assert read_views(text, ["asset_1"]).opinions["asset_1"].confidence == 0.4


def test_a_contradiction_does_not_cost_the_other_assets():
    rows = [said("buy", asset="asset_1"), said("sell", asset="asset_2"), said("sell", asset="asset_1")]
    assert [*read_views(f'{{"opinions": [{", ".join(rows)}]}}', ["asset_1", "asset_2"]).opinions] == [
        "asset_2"
    ]


def test_one_opinion_that_names_two_assets_is_about_neither():
    text = '{"asset": "asset_1", "asset": "asset_2", "action": "buy", "confidence": 1}'
    assert read_views(text, ["asset_1", "asset_2"]).opinions == {}


def test_opinions_that_name_their_assets_may_be_told_and_corrected_in_prose():
    first, second = said("buy", asset="asset_1"), said("hold", asset="asset_2")
    text = f"First: {first} Next: {second} On second thought: {said('sell', asset='asset_1')}"
    opinions = read_views(text, ["asset_1", "asset_2"]).opinions
    assert [view.action for view in opinions.values()] == ["decrease", "hold"]


TEXT = "趋势：向下，量能“很弱”，“缩量”，3天，见【1】、｛注｝（１０％）。 At 10:30, action: none"
PLAIN = (
    '{"opinions": {"asset_1": {"rationale": "<>", "action": "decrease", "confidence": 0.8, "cited": [1, 2], '
    '"feedback": ""}, "asset_2": {"confidence": "60%", "action": "hold"}}, "lesson": "<>"}'
)
WIDE = {
    "colons and commas": PLAIN.replace(": ", "：").replace(", ", "，"),
    "colons alone": PLAIN.replace(":", "："),
    "commas alone": PLAIN.replace(",", "，"),
    "enumeration commas and wide spaces": PLAIN.replace(", ", "、\u3000"),
    "brackets": PLAIN.translate(str.maketrans("{}[]:,", "｛｝【】：，")),
    "curly quotes": re.sub(r'"(.*?)"', r"“\1”", PLAIN).translate(str.maketrans(":,", "：，")),
    "single quotes": PLAIN.translate(str.maketrans('":,', "'：，")),
    "keys without quotes": re.sub(r'"(\w+)": ', r"\1：", PLAIN).replace(", ", "，"),
    "every character": "".join(each if each in "<> " else chr(ord(each) + 0xFEE0) for each in PLAIN),
}


@pytest.mark.parametrize("marks", WIDE)
def test_full_width_marks_are_read_as_plain_ones_and_texts_keep_theirs(marks):
    views = read_views(f"好的，如下：\n{WIDE[marks].replace('<>', TEXT)}。", ["asset_1", "asset_2"])
    assert views.opinions == {
        "asset_1": ("decrease", 0.8, TEXT, [1, 2], ""),
        "asset_2": ("hold", 0.6, "", [], ""),
    }
    assert views.lesson == TEXT


@pytest.mark.parametrize("number", ["0。8", "０。８", "0｡8", "0．8", '"0。8"'])
def test_a_full_stop_between_digits_is_a_decimal_point(number):
    reply = f'{{"asset_1"：{{"action"："sell"，"confidence"：{number}，"rationale"："跌了3。5天后再看。"}}}}'
    view = read_views(f'{{"opinions"：{reply}}}', ["asset_1"]).opinions["asset_1"]
    assert view[:3] == ("decrease", 0.8, "跌了3。5天后再看。")


@pytest.mark.parametrize("reply", [PLAIN, WIDE["colons and commas"]])
def test_a_text_with_unescaped_quotes_keeps_its_marks(reply):
    text = '他说"好，很好"，3天后"跌"，所以：卖出'
    view = read_views(reply.replace("<>", text), ["asset_1"]).opinions["asset_1"]
    assert (view.action, view.rationale) == ("decrease", text)


@given(st.text("a1 好:,：，、\"'“”＂{}｛｝[]\\/"), st.sampled_from([(",", ":"), ("，", "：")]))
def test_any_text_in_a_string_is_read_as_it_was_written(text, separators):
    opinion = {"rationale": text, "action": "sell", "confidence": 0.8}
    written = json.dumps({"opinions": {"asset_1": opinion}}, separators=separators, ensure_ascii=False)
    assert read_views(written, ["asset_1"]).opinions["asset_1"].rationale == " ".join(text.split())
