"""Entrants' skill with chosen figures, for the tests of what shows it."""

from zlib import crc32

from remem.contracts.trial import EntrantSkill, PanelInfo, TrialStandings
from remem.scoring.skill import verdict_of
from remem.times import HOUR
from tests.support.markets import START


def skill(name, score, margin=0.02, lead=0.0, lead_margin=0.02, kind="strategy", missed=0, fee=1.0):
    interval = [max(score - margin, -1), min(score + margin, 1)]
    lead_interval = [max(lead - lead_margin, -2), min(lead + lead_margin, 2)]
    return EntrantSkill(
        name=name,
        kind=kind,
        rounds=1_200,
        missed=missed,
        score=score,
        interval=interval,
        verdict=verdict_of(*interval),
        against_reversal=verdict_of(*lead_interval),
        lead_over_reversal=lead,
        lead_interval=lead_interval,
        break_even_fee_bps=fee,
    )


def standings(*skills, **panel):
    panel = PanelInfo(**{"first_round": START, "last_round": START + 4_800 * HOUR} | panel)
    ids = {each.name: crc32(each.name.encode()) for each in skills}
    return TrialStandings(items=skills, panel=panel, round_ms=4 * HOUR, rounds=1_200, ids=ids)
