"""Verdicts and skill in words. Reports, the command, notifications and the dashboard all say these."""

from collections.abc import Sequence

from remem.contracts.trial import REVERSAL, EntrantSkill, HeadToHead, SkillVerdict
from remem.scoring.intervals import FEWEST_ROWS

VERDICT_WORDS: dict[SkillVerdict, str] = {
    "ahead": "ahead",
    "behind": "behind",
    "too_early": "too early to tell",
}
SKILL_HEADER = (
    "Entrant",
    "Score",
    "Break-even fee",
    "Against chance",
    "Against reversal",
    "Interval",
    "Rounds",
    "Missed",
)
_MOST_NAMES = 4


def against_chance(skill: EntrantSkill) -> str:
    return _verdict(skill.verdict, skill.interval)


def against_reversal(skill: EntrantSkill) -> str:
    return "-" if is_reversal(skill) else _verdict(skill.against_reversal, skill.lead_interval)


def is_reversal(skill: EntrantSkill) -> bool:
    """A comparison of runs on different bars has several, each with its run's name added."""
    return skill.kind == "baseline" and skill.name.startswith(REVERSAL)


def skill_cells(skill: EntrantSkill) -> list[str]:
    """Under `SKILL_HEADER`."""
    return [
        skill.name,
        score_text(skill.score),
        _fee(skill.break_even_fee_bps),
        against_chance(skill),
        against_reversal(skill),
        interval_text(skill.interval),
        f"{skill.rounds:,}",
        f"{skill.missed:,}",
    ]


def skill_sentence(skill: EntrantSkill) -> str:
    """The same as its cells, for a message."""
    name, score, fee, chance, reversal, interval, rounds, missed = skill_cells(skill)
    return (
        f"{name}: against chance, {chance}; {'' if is_reversal(skill) else f'against reversal, {reversal}; '}"
        f"score {score} ({interval}) over {rounds} rounds{f', {missed} missed' * bool(skill.missed)}; "
        f"break-even fee {fee}."
    )


def score_text(score: float | None) -> str:
    return "-" if score is None else f"{score:+z.3f}"


def interval_text(interval: Sequence[float]) -> str:
    return " to ".join(map(score_text, interval)) if _is_bounded(interval) else "none yet"


def headline(skills: Sequence[EntrantSkill]) -> str:
    """Without a full stop."""
    if ahead := [each.name for each in skills if each.verdict == "ahead"]:
        who = _listed(ahead) if len(ahead) <= 2 else f"{len(ahead)} of {len(skills)} entrants"
        return f"{who} {_verb('forecast', ahead)} better than chance"
    if skills and all(each.verdict == "behind" for each in skills):
        return "No entrant forecasts better than chance"
    return "Too early to tell whether any entrant forecasts better than chance"


def findings(skills: Sequence[EntrantSkill]) -> str:
    """What else is known, to follow the headline."""
    if not (judged := [each for each in skills if _is_bounded(each.interval)]):
        return f"A verdict takes at least {FEWEST_ROWS} rounds."
    leaders = [each.name for each in skills if each.against_reversal == "ahead"]
    behind = [each.name for each in skills if each.verdict == "behind"]
    who = f"{_listed(leaders)} {_verb('beat', leaders)}" if leaders else "No entrant has been shown to beat"
    sentences = [f"{who} reversal, the plain rule that the last round's losers come back."]
    if behind:
        sentences.append(f"{_listed(behind)} {_verb('forecast', behind)} worse than chance.")
    if len(judged) == len(skills) and not any(each.verdict == "ahead" for each in skills):
        most = score_text(max(each.interval[1] for each in judged))
        sentences.append(f"A score above {most} is already ruled out for all.")
    return " ".join(sentences)


def whether_it_pays(skills: Sequence[EntrantSkill], cost_bps: float) -> str:
    """`cost_bps` is a fill's fee and slippage. The spread comes on top."""
    fees = {each.name: each.break_even_fee_bps for each in skills if each.break_even_fee_bps is not None}
    skilled = [fees[each.name] for each in skills if each.verdict == "ahead" and each.name in fees]
    cost = f"a fill costs at least {cost_bps:g} bp"
    if skilled and max(skilled) <= cost_bps:
        first = (
            f"This skill does not pay: {cost}, and the best break-even fee of those ahead of chance is "
            f"{_fee(max(skilled))}."
        )
    else:
        first = f"Skill is not profit: {cost}, and a forecast with a lower break-even fee does not pay."
    if not (above := [name for name, fee in fees.items() if fee > cost_bps]):
        return first
    return (
        f"{first} The break-even fee of {_listed(above)} is above that cost so far, "
        "but it is an estimate with luck in it, and no promise of profit."
    )


def simulated(planted: Sequence[str]) -> str:
    """Empty if no coin is planted."""
    words = "are made up and carry a planted effect, so this skill says nothing of a real market."
    return f"Simulated: {len(planted)} of the coins {words}" if planted else ""


def head_to_head_sentence(name: str, other: str, found: HeadToHead) -> str:
    if found.lead is None:
        return f"{name} and {other} share no scored round."
    rounds = f"{found.rounds:,} shared round{'s' * (found.rounds > 1)}"
    verdict = (
        f"Too early to tell whether {name} or {other} is the better."
        if found.verdict == "too_early"
        else f"{name} is {'ahead of' if found.verdict == 'ahead' else 'behind'} {other}."
    )
    room = (
        f"and luck leaves room for anything from {interval_text(found.interval)}"
        if _is_bounded(found.interval)
        else f"but a verdict takes at least {FEWEST_ROWS}"
    )
    return f"{verdict} The lead of {name} is {score_text(found.lead)} over {rounds}, {room}."


def _verdict(verdict: SkillVerdict, interval: Sequence[float]) -> str:
    """While it is too early, the top of the interval says how much is ruled out."""
    is_capped = verdict == "too_early" and _is_bounded(interval)
    return VERDICT_WORDS[verdict] + f", at most {score_text(interval[1])}" * is_capped


def _is_bounded(interval: Sequence[float]) -> bool:
    """Until there are enough rounds, an interval spans all that a score can be."""
    return interval[0] > -1 or interval[1] < 1


def _fee(bps: float | None) -> str:
    return "-" if bps is None else f"{bps:z.1f} bp"


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES:
        names = [*names[: _MOST_NAMES - 1], f"{len(names) - _MOST_NAMES + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _verb(verb: str, subjects: Sequence[str]) -> str:
    return verb + "s" * (len(subjects) == 1)
