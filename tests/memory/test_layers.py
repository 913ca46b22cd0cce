"""Decay, moves between layers, credit and Refine."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from remem.contracts.memory import BriefingRequest, Note, Weights
from remem.contracts.reasoning import DebateUpdate, Review
from remem.market.frame import FeatureFrame
from remem.market.state import FEATURES
from remem.market.timescale import Timescale
from remem.memory.bank import MemoryBank
from remem.memory.records import RECORD
from remem.settings.memory import MemorySettings
from remem.times import DAY, HOUR, MINUTE
from tests.support.markets import START, random_walk


def bank_with(*notes, interval=MINUTE):
    bank = MemoryBank(MemorySettings(), Timescale(interval))
    bank.add_notes(notes)
    return bank


def note(layer="short", text="A note.", at=START, **more):
    return Note(**{"kind": "lesson", "layer": layer, "text": text, "known_at": at} | more)


def recalled(bank, character="Analyst", **weights):
    request = BriefingRequest(
        symbol="BTCUSDT", state=[0] * len(FEATURES), character=character, weights=Weights(**weights)
    )
    return bank.brief([request])[0].memories


def judge(bank, time, right, cited=1):
    review = Review(
        debate_id=1, symbol="BTCUSDT", known_at=time, log_return=0, return_z=1, right=right, cited=[cited]
    )
    bank.learn(DebateUpdate(reviews=[review]))


@pytest.mark.parametrize(
    ("layer", "days", "recency", "importance"),
    [("short", 3, 0.36788, 0.29160), ("middle", 30, 0.71653, 0.21925), ("long", 100, 0.76035, 0.23921)],
)
def test_scores_match_worked_examples(layer, days, recency, importance):
    """Such as exp(-3/3) and 40 x 0.9^3 for the short layer."""
    bank = bank_with(note(layer))
    bank.advance(START + days * DAY)
    score = recalled(bank, recency=2)[0].score
    assert (score.recency, score.importance) == pytest.approx((recency, importance), abs=1e-5)
    assert score.total == pytest.approx(2 * recency + importance, abs=1e-4)


def test_an_uncited_memory_sinks_through_the_layers_and_is_purged():
    bank = bank_with(note("long"))
    bank.advance(START)
    record = bank.repository.records[1]
    bank.advance(START + 400 * DAY)
    to_middle = math.log(20 / 80) / math.log(0.988)
    to_short = to_middle + math.log(10 / 20) / math.log(0.967)
    purged = to_short + math.log(5 / 10) / math.log(0.9)
    assert [event for _, event, _ in record.history] == ["demoted", "demoted", "purged"]
    assert [(time - START) / DAY for time, _, _ in record.history] == pytest.approx(
        [to_middle, to_short, purged], abs=0.1
    )
    assert recalled(bank) == []


def test_right_verdicts_promote_what_they_cited():
    bank = bank_with(note("short"))
    for horizon in range(1, 6):
        judge(bank, START + horizon * 4 * HOUR, right=True)
    bank.advance(START + 20 * HOUR)
    assert bank.repository.records[1].layer == "short"
    bank.advance(START + 21 * HOUR)
    assert bank.repository.records[1].layer == "middle"


def test_a_memory_that_keeps_misleading_is_retired_and_can_be_brought_back():
    bank = bank_with(note("long"))
    for horizon in range(1, 6):
        judge(bank, START + horizon * 4 * HOUR, right=False)
    bank.advance(START)
    record = bank.repository.records[1]
    (edit,) = bank.advance(START + DAY)
    assert (edit.operation, recalled(bank)) == ("retire", [])
    bank.refiner.undo(edit, [record], bank.boundary)
    assert bank.advance(START + 3 * DAY) == []
    assert [memory.id for memory in recalled(bank)] == [1]


def test_near_duplicates_merge_but_a_denial_does_not():
    story = "The regulator approves the spot fund after a long review"
    bank = bank_with(
        *(
            note(kind="headline", text=text, at=START + HOUR)
            for text in (story, f"{story} today", story.replace("approves", "never approves"))
        )
    )
    (edit,) = bank.advance(START + DAY)
    assert edit.operation == "merge"
    assert sorted(memory.text for memory in recalled(bank)) == [
        f"{story} today",
        story.replace("approves", "never approves"),
    ]


def test_a_lesson_is_not_recalled_before_its_outcome_is_known():
    bank = bank_with(note(kind="reflection", at=START + 11 * HOUR, character="Analyst"))
    bank.advance(START + 10 * HOUR + 30 * MINUTE)
    assert recalled(bank) == []
    bank.advance(START + 11 * HOUR)
    assert (len(recalled(bank)), recalled(bank, "Seeker")) == (1, [])


TAPE = FeatureFrame.of(random_walk(20 * 96, interval=15 * MINUTE))


@given(st.lists(st.integers(0, 140 * 24), max_size=12))
def test_time_may_pass_in_one_step_or_many(hours):
    def after(stops):
        bank = bank_with(note("middle"), note("long", at=START + 5 * DAY), interval=15 * MINUTE)
        bank.observe(TAPE)
        judge(bank, START + 30 * DAY, right=True, cited=300)
        edits = [edit for hour in (*sorted(stops), 140 * 24) for edit in bank.advance(START + hour * HOUR)]
        return edits, [RECORD.dump_json(record) for record in bank.repository.records.values()]

    assert after(hours) == after([])


def test_a_year_of_five_symbols_levels_off_and_still_recalls_its_first_months_crash():
    bank, per_day, crash_at = bank_with(interval=30 * MINUTE), 48, 20 * 48 + 5
    frames = []
    for seed in range(5):
        candles = random_walk(400 * per_day, seed, f"COIN{seed}USDT", 30 * MINUTE)
        factor = np.where(np.arange(len(candles)) >= crash_at, 0.7, 1)
        candles = replace(
            candles, **{name: getattr(candles, name) * factor for name in ("open", "high", "low", "close")}
        )
        bank.observe(frame := FeatureFrame.of(candles))
        frames.append(frame)
    sizes, operations = {}, Counter()
    for day in (60, 250, 365, 400):
        operations.update(edit.operation for edit in bank.advance(START + day * DAY))
        sizes[day] = len(bank.repository.records)
    live = [record for record in bank.repository.records.values() if record.live]
    assert sizes[365] < 1.08 * sizes[250]
    assert sizes[400] < 1.01 * sizes[365] < 0.5 * 5 * 24 * 365
    assert {record.layer for record in live} == {"short", "middle", "long"}
    assert operations["merge"] and operations["condense"]
    crash = min(live, key=lambda record: record.result.log_return if record.result else 0)
    assert crash.result.log_return < -0.3
    assert crash.time < START + 30 * DAY
    assert crash.id in bank.recall.find(crash.state[None], bank.boundary).precedents(0).ids
