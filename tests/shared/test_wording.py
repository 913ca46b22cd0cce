"""What is said of skill, and what is never promised."""

import pytest

from remem.contracts.trial import HeadToHead
from remem.scoring import wording
from tests.support.skills import skill

REVERSAL = skill("reversal", 0.04, kind="baseline", lead=0, lead_margin=0)


def test_too_early_says_how_much_is_ruled_out_against_both():
    cells = wording.skill_cells(skill("recall", 0.01, lead=-0.02, lead_margin=0.025, missed=3, fee=-0.04))
    assert dict(zip(wording.SKILL_HEADER, cells, strict=True)) == {
        "Entrant": "recall",
        "Score": "+0.010",
        "Break-even fee": "0.0 bp",
        "Against chance": "too early to tell, at most +0.030",
        "Against reversal": "too early to tell, at most +0.005",
        "Interval": "-0.010 to +0.030",
        "Rounds": "1,200",
        "Missed": "3",
    }


def test_nothing_is_ruled_out_in_the_first_rounds():
    young = skill("recall", 0.3, margin=9, lead_margin=9)
    assert wording.skill_cells(young)[3:6] == ["too early to tell", "too early to tell", "none yet"]
    assert wording.findings([young]) == "A verdict takes at least 30 rounds."
    assert "ruled out" not in wording.findings([young, skill("old", 0)])
    assert "A score above +0.030 is already ruled out" in wording.findings([skill("a", 0.01), skill("b", 0)])


def test_only_the_baseline_has_a_dash_against_reversal():
    assert wording.against_reversal(REVERSAL) == "-"
    assert wording.against_reversal(skill("reversal_2", 0.09, lead=0.05)) == "ahead"


def test_the_headline_and_the_findings_name_who_beats_chance_and_who_beats_reversal():
    skills = [skill("recall", 0.07, lead=0.03), REVERSAL, skill("vote", 0), skill("momentum", -0.03)]
    assert wording.headline(skills) == "recall and reversal forecast better than chance"
    assert wording.findings(skills).startswith("recall beats reversal")
    assert wording.findings(skills).endswith("momentum forecasts worse than chance.")
    assert wording.findings(skills[1:]).startswith("No entrant has been shown to beat reversal")
    assert wording.headline(skills[2:]).startswith("Too early to tell")
    crowd = [*(skill(name, 0.1, lead=0.06) for name in "abcdef"), skill("vote", 0)]
    assert wording.headline(crowd) == "6 of 7 entrants forecast better than chance"
    assert wording.findings(crowd).startswith("a, b, c and 3 others beat reversal")


@pytest.mark.parametrize(
    ("score", "fee", "start", "is_above"),
    [
        (0.05, 1.2, "This skill does not pay", False),
        (0.05, 30, "Skill is not", True),
        (0, 1, "Skill is not", False),
    ],
)
def test_a_break_even_fee_above_the_cost_is_no_promise(score, fee, start, is_above):
    said = wording.whether_it_pays([skill("recall", score, fee=fee)], 11)
    assert said.startswith(start)
    assert "at least 11 bp" in said
    assert said.endswith("no promise of profit.") == is_above


@pytest.mark.parametrize(
    ("rounds", "lead", "interval", "verdict", "said"),
    [
        (0, None, [-2, 2], "too_early", "a and b share no scored round."),
        (1, 0.5, [-2, 2], "too_early", "+0.500 over 1 shared round, but a verdict takes at least 30."),
        (90, -0.2, [-0.3, -0.1], "behind", "a is behind b. The lead of a is -0.200 over 90 shared rounds"),
    ],
)
def test_a_head_to_head_in_words(rounds, lead, interval, verdict, said):
    found = HeadToHead(rounds=rounds, lead=lead, interval=interval, verdict=verdict)
    assert said in wording.head_to_head_sentence("a", "b", found)
