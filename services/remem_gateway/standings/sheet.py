"""The standings as one HTML file, which has no script, needs no network and tells nothing private."""

from functools import cache
from pathlib import Path

import jinja2

from remem.contracts.feed import MarketSource
from remem.scoring import wording
from remem.times import iso
from remem_gateway.standings.ranked import RankedPerformance, in_rank_order, is_wiped_out
from remem_gateway.standings.sheet_chart import chart_of
from remem_gateway.standings.skill_board import SkillBoard

_MINUS = "\N{MINUS SIGN}"


def sheet_of(performance: RankedPerformance, board: SkillBoard | None, source: MarketSource | None) -> str:
    """`board` and `source` are None if their services do not answer."""
    running = in_rank_order([each for each in performance.standings if each.ended_at is None])
    return _template().render(
        performance=performance,
        running=running,
        ended=[each for each in performance.standings if each.ended_at is not None],
        starts_differ=any(each.started_at != performance.shared_since for each in running),
        chart=chart_of(performance),
        board=board,
        skill_header=wording.SKILL_HEADER,
        skills=[wording.skill_cells(each) for each in board.items] if board else [],
        source=source,
        on_futures=any(each.margin for each in performance.standings),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"points": _points, "time": lambda time: iso(time)[:16].replace("T", " ")}
    environment.filters["cost"] = lambda fraction: f"{_points(fraction).removeprefix('+')}%"
    environment.tests["wiped_out"] = is_wiped_out
    return environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))


def _points(fraction: float) -> str:
    text = f"{100 * fraction:+,.2f}"
    return text.replace("-", _MINUS) if text.strip("+-0.") else "0.00"
