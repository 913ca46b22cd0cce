"""The standings as a file to pass on."""

import asyncio

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from remem_gateway.optional_calls import if_available
from remem_gateway.routes.downloads import attachment
from remem_gateway.routes.parameters import Gateway, Moment, moment
from remem_gateway.standings.sheet import sheet_of
from remem_gateway.standings.skill_board import board_of

router = APIRouter(tags=["Trading"])

_POINTS, _CURVES = 300, 8
_PATIENCE_S = 10.0


@router.get("/standings.html", response_class=HTMLResponse)
async def standings_file(gateway: Gateway, since: Moment = None) -> HTMLResponse:
    """Both rankings and the curves in one file, with no script, parameter, prompt or path in it.

    `since` is as for `performance`."""
    performance, skill, status = await asyncio.gather(
        gateway.leaderboard.compare(_POINTS, moment(since), with_ended=True, curves=_CURVES),
        if_available(gateway.peers.reasoning.skill(), _PATIENCE_S),
        gateway.monitor.status(),
    )
    board = board_of(skill, gateway.cost_bps) if skill else None
    return HTMLResponse(sheet_of(performance, board, status.source), headers=attachment("standings.html"))
