"""The notification of an entrant's first verdict."""

from remem_gateway.notifications.first_verdicts import BETWEEN_MESSAGES_S, GATHER_S, FirstVerdicts
from tests.support.skills import skill, standings

RECALL, MOMENTUM, VOTE = skill("recall", 0.05, missed=2), skill("momentum", -0.03), skill("vote", 0)


def test_verdicts_that_come_seconds_apart_make_one_message():
    verdicts = FirstVerdicts([], cost_bps=11)
    assert verdicts.observe(standings(VOTE), 0) == ""
    assert verdicts.observe(standings(RECALL, VOTE), 100) == ""
    lines = verdicts.observe(standings(RECALL, VOTE, MOMENTUM, planted=["A", "B"]), 100 + GATHER_S).split(
        "\n"
    )
    assert lines[0] == "The forecast trial has a verdict on 2 entrants."
    assert lines[1].startswith("Simulated: 2 of the coins")
    assert lines[2].startswith("This skill does not pay")
    assert lines[3] == (
        "recall: against chance, ahead; against reversal, too early to tell, at most +0.020; "
        "score +0.050 (+0.030 to +0.070) over 1,200 rounds, 2 missed; break-even fee 1.0 bp."
    )
    assert lines[4].startswith("momentum: against chance, behind")


def test_later_verdicts_wait_their_turn_unless_the_replay_is_over():
    verdicts = FirstVerdicts([], 11)
    assert "recall" in verdicts.observe(standings(RECALL), 0, is_over=True)
    assert [verdicts.observe(standings(RECALL, MOMENTUM), now) for now in (1, BETWEEN_MESSAGES_S - 1)] == [
        "",
        "",
    ]
    said = verdicts.observe(standings(RECALL, MOMENTUM), BETWEEN_MESSAGES_S)
    assert "momentum" in said
    assert "recall" not in said


def test_a_verdict_that_lapses_and_returns_is_not_told_again_but_beating_reversal_is():
    verdicts = FirstVerdicts([], 11)
    leading = skill("recall", 0.08, lead=0.04)
    turns = [RECALL, skill("recall", 0.01), RECALL, leading, leading]
    said = [verdicts.observe(standings(each), 0, is_over=True) for each in turns]
    assert [*map(bool, said)] == [True, False, False, True, False]
    assert "against reversal, ahead" in said[3]


def test_a_changed_strategy_has_its_own_first_verdict_and_the_old_one_is_not_told_again():
    verdicts = FirstVerdicts([], 11)
    old, new = skill("mine (version 1, retired)", 0.05), skill("mine", -0.05)
    assert verdicts.observe(
        standings(skill("mine", 0.05)).model_copy(update={"ids": {"mine": 1}}), 0, is_over=True
    )
    both = standings(old, new).model_copy(update={"ids": {old.name: 1, new.name: 2}})
    said = verdicts.observe(both, 0, is_over=True)
    assert "mine: against chance, behind" in said
    assert "retired" not in said


def test_a_crowd_of_verdicts_fits_a_chat_message():
    crowd = standings(*(skill(f"portfolio number {place}", 0.05) for place in range(30)), planted=["A"])
    said = FirstVerdicts([], 11).observe(crowd, 0, is_over=True)
    assert said.endswith("lists the other 22.")
    assert len(said) < 1_900
