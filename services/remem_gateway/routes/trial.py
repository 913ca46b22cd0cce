"""The forecast trial: each entrant's skill, and the forecasts behind it."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query

from remem.contracts.common import Page
from remem.contracts.memory import Memory
from remem.contracts.reasoning import Exchange
from remem.contracts.trial import RoundForecast, SkillBand
from remem.errors import UserError
from remem.scoring import wording
from remem_gateway.access.redaction import page_seen_by, seen_by
from remem_gateway.optional_calls import if_available
from remem_gateway.routes.parameters import LARGEST_PAGE, Cursor, Gateway, Id, Limit, Owners, Period, Who
from remem_gateway.routes.problems import found
from remem_gateway.standings.skill_board import SkillBoard, WordedHeadToHead, board_of
from remem_gateway.views import public

router = APIRouter(tags=["Forecast trial"])

_ENTRANT = Query(max_length=200, description="As `skill` names it")


class ForecastInFull(RoundForecast):
    exchanges: list[Exchange]
    memories: list[Memory]
    """Those of the coins' precedents that are still stored."""
    planted: list[str]
    """Made-up coins that carry a planted effect."""
    unavailable: list[str]


@router.get("/skill", response_model=public(SkillBoard))
async def skill(gateway: Gateway, caller: Who) -> SkillBoard:
    """Each entrant's score, its verdicts against chance and against reversal, and its break-even fee."""
    return board_of(seen_by(caller, await gateway.peers.reasoning.skill()), gateway.cost_bps)


@router.get("/skill/bands", response_model=public(Page[SkillBand]))
async def bands(peers: Owners, points: Annotated[int, Query(ge=2, le=LARGEST_PAGE)] = 120) -> Page[SkillBand]:
    """Each entrant's score and interval, as they stood at up to so many times."""
    return Page(items=await peers.reasoning.bands(points))


@router.get("/skill/head-to-head", response_model=public(WordedHeadToHead))
async def head_to_head(
    peers: Owners, name: Annotated[str, _ENTRANT], other: Annotated[str, _ENTRANT]
) -> WordedHeadToHead:
    """The lead of one entrant over another, on the rounds that both forecast."""
    if name == other:
        raise UserError("`name` and `other` are the same entrant. Name two different ones.")
    lead = await peers.reasoning.head_to_head(name, other)
    conclusion = wording.head_to_head_sentence(name, other, lead)
    return WordedHeadToHead(**dict(lead), name=name, other=other, conclusion=conclusion)


@router.get("/forecasts", response_model=public(Page[RoundForecast]))
async def forecasts(
    peers: Owners,
    caller: Who,
    period: Period,
    entrant: Annotated[str | None, _ENTRANT] = None,
    limit: Limit = 20,
    cursor: Cursor = None,
) -> Page[RoundForecast]:
    """What each entrant said of each round and, once that has ended, its score."""
    page = await peers.reasoning.forecasts(entrant or None, period.start, period.end, limit, cursor)
    return page_seen_by(caller, page)


@router.get("/forecasts/{id}", response_model=public(ForecastInFull))
async def forecast(peers: Owners, caller: Who, id: Id) -> ForecastInFull:
    """One forecast, with its precedents and a language model's exact prompts and replies."""
    made = seen_by(caller, found(await peers.reasoning.forecast(id), f"forecast {id}"))
    cited = dict.fromkeys(memory for coin in made.coins for memory in coin.memory_ids)
    memories, panel = await asyncio.gather(
        if_available(peers.memory.lookup(list(cited))), if_available(peers.feed.panel())
    )
    return ForecastInFull(
        **dict(made),
        exchanges=[] if caller.is_guest else await peers.reasoning.forecast_exchanges(id),
        memories=memories or [],
        planted=panel.planted if panel else [],
        unavailable=[name for name, part in (("memories", memories), ("planted", panel)) if part is None],
    )
