"""The forecast trial's part of a report: a table of skill, and each entrant's band as it narrowed."""

import colorsys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from remem.contracts.trial import EntrantSkill, SkillBand
from remem.market.candles import Floats
from remem.market.panel import PanelScale
from remem.scoring import wording
from remem.scoring.rounds import Scorecard
from remem.scoring.skill import band_of, best_first
from remem.times import iso, parse_interval
from remem_lab.reports.document import BandDrawing, TrialSection
from remem_lab.reports.tables import ReportTable

_POINTS = 120
_MOST_PAIRS = 15
_KEY = (
    "Each round, an entrant ranks the coins. Its score is the mean rank correlation with what followed. "
    'Its interval allows for every entrant, and for looking after every round: "at most" is its top.'
)


def trial_section(
    skill: Mapping[str, Mapping[str, Any]],
    summaries: Sequence[Mapping[str, Any]],
    cards: Mapping[str, Scorecard] | None = None,
    pairs: Sequence[Mapping[str, Any]] = (),
) -> TrialSection | None:
    """From the `skill` of the backtests with these summaries. Without `cards` there are no bands."""
    if not skill:
        return None
    skills = best_first(EntrantSkill(name=name, **each) for name, each in skill.items())
    brokers = [summary["assumptions"] for summary in summaries]
    cost_bps = min(float(each["fee_bps"]) + float(each["slippage_bps"]) for each in brokers)
    length = PanelScale(parse_interval(summaries[0]["interval"])).round
    tables = [ReportTable("Forecast skill", [*wording.SKILL_HEADER], [*map(wording.skill_cells, skills)])]
    return TrialSection(
        [*tables, _head_to_head(pairs)] if pairs else tables,
        f"{wording.headline(skills)}. {wording.findings(skills)} {wording.whether_it_pays(skills, cost_bps)}",
        _KEY,
        _drawings(skills, cards, length) if cards else [],
    )


def _head_to_head(pairs: Sequence[Mapping[str, Any]]) -> ReportTable:
    rows = [
        [
            f"{pair['name']} against {pair['other']}",
            f"{pair['rounds']:,}",
            wording.score_text(pair["lead"]),
            wording.interval_text(pair["interval"]),
            wording.VERDICT_WORDS[pair["verdict"]],
        ]
        for pair in pairs
    ]
    header = ["", "Shared rounds", "Lead in score", "Interval", "Conclusion"]
    return ReportTable("Head to head", header, rows).shortened(_MOST_PAIRS)


def _drawings(
    skills: Sequence[EntrantSkill], cards: Mapping[str, Scorecard], length: int
) -> list[BandDrawing]:
    """All on the same axes, which leave room for half as much again as the widest interval at the end."""
    if not (drawn := [each for each in skills if each.rounds > 1]):
        return []
    bands = [band_of(each.name, cards[each.name], length, len(skills), _POINTS) for each in drawn]
    ends = [abs(end) for each in drawn for end in each.interval if abs(end) < 1]
    reach = min(float(np.ceil(30 * max(ends, default=1))) / 20, 1) or 0.05
    period = min(band.times[0] for band in bands), max(band.times[-1] for band in bands)
    return [_drawing(band, _colour(place, len(bands)), period, reach) for place, band in enumerate(bands)]


def _drawing(band: SkillBand, colour: str, period: tuple[int, int], reach: float) -> BandDrawing:
    across = np.interp(band.times, period, (0, 100))

    def points(xs: Floats, values: Sequence[float]) -> str:
        return " ".join(map("{:.1f},{:.1f}".format, xs, 50 - 50 * np.array(values) / reach))

    return BandDrawing(
        name=band.name,
        colour=colour,
        line=points(across, band.scores),
        band=points(np.append(across, across[::-1]), band.highs + band.lows[::-1]),
        levels=(f"{reach:+.2f}", "0", f"{-reach:+.2f}"),
        dates=(iso(period[0])[:10], iso(period[1])[:10]),
    )


def _colour(place: int, count: int) -> str:
    """Round the wheel from blue, every other one paler. Yellows and greens are darker, to show on white."""
    hue = (0.6 + place / count) % 1
    parts = colorsys.hls_to_rgb(hue, 0.4 if 0.1 < hue < 0.55 else 0.62, 0.38 if place % 2 else 0.8)
    return "#" + bytes(round(255 * part) for part in parts).hex()
