"""The forecast trial's standings, with the words that the dashboard and the command show."""

from remem.contracts.trial import EntrantSkill, HeadToHead, TrialStandings
from remem.scoring import wording
from remem.times import DAY


class WordedSkill(EntrantSkill):
    conclusion: str
    conclusion_against_reversal: str
    """The two verdicts in words. Reversal itself has a dash."""


class SkillBoard(TrialStandings):
    items: list[WordedSkill]  # type: ignore[assignment]
    cost_bps: float
    """The fee and slippage of one fill, to set beside each break-even fee."""
    headline: str
    findings: str
    whether_it_pays: str
    simulated: str
    """Empty unless coins carry a planted effect."""


class WordedHeadToHead(HeadToHead):
    name: str
    other: str
    conclusion: str


def board_of(standings: TrialStandings, cost_bps: float) -> SkillBoard:
    skills = standings.items
    headline, findings = (
        (wording.headline(skills), wording.findings(skills)) if skills else _why_empty(standings)
    )
    return SkillBoard(
        **dict(standings) | {"items": [*map(_worded, skills)]},
        cost_bps=cost_bps,
        headline=headline,
        findings=findings,
        whether_it_pays=wording.whether_it_pays(skills, cost_bps) if skills else "",
        simulated=wording.simulated(standings.panel.planted) + _head_start(standings),
    )


def _worded(skill: EntrantSkill) -> WordedSkill:
    return WordedSkill(
        **dict(skill),
        conclusion=wording.against_chance(skill),
        conclusion_against_reversal=wording.against_reversal(skill),
    )


def _head_start(standings: TrialStandings) -> str:
    panel = standings.panel
    if not (panel.planted and panel.head_start_at and panel.first_round):
        return ""
    days = (panel.first_round - panel.head_start_at) // DAY
    return f" The trial began {days} days before the trading. Each forecast used only what was known by then."


def _why_empty(standings: TrialStandings) -> tuple[str, str]:
    panel = standings.panel
    if panel.first_round is None:
        return "No forecast trial is running", panel.trouble
    if panel.last_round is None:
        return "The forecast trial has not begun", panel.trouble
    if panel.head_start_at:
        return "The forecast trial is scoring its past rounds", "That takes a few seconds."
    return "The forecast trial awaits its first round", "Entrants appear with their first forecast."
