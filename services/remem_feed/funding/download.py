"""Fetch the funding that a folder lacks for its candles: from the archive first, and the rest by REST."""

from dataclasses import dataclass
from itertools import pairwise

from remem.errors import Unavailable
from remem.market.funding import BASE_INTERVAL
from remem.times import DAY, iso
from remem_feed.archive import archive_funding
from remem_feed.binance.futures import FuturesRest
from remem_feed.binance.rest import RegionBlock, UnknownSymbol
from remem_feed.destinations import CandleFolder
from remem_feed.download import Tally


@dataclass(frozen=True)
class FundingDownload:
    """What is stored is the only record of progress, so running it again resumes it."""

    rest: FuturesRest
    archive_root: str
    folder: CandleFolder

    async def fetch(self, symbol: str, after: int, until: int) -> Tally:
        """How many settlements there should be is not known, so none count as wanted."""
        tally = Tally(symbol, 0, len(self.folder.funding(symbol).between(after, until)))
        try:
            await self._from_archive(tally, after, until)
        except Unavailable as error:
            tally.notes.append(f"{error} REST was used instead.")
        try:
            for gap in self._gaps(symbol, after, until):
                async for rows in self.rest.settlements(symbol, *gap):
                    tally.from_rest += self.folder.add_funding(symbol, rows)
        except (RegionBlock, UnknownSymbol) as error:
            refused = "your region" if isinstance(error, RegionBlock) else "this symbol"
            if lacking := self._unrecorded(symbol, after, until):
                tally.notes.append(
                    f"REST does not serve {refused}, so days from {iso(lacking[0])[:10]} on lack their "
                    "funding. A backtest charges the base rate for them."
                )
        return tally

    async def _from_archive(self, tally: Tally, after: int, until: int) -> None:
        for start, end in self._gaps(tally.symbol, after, until):
            if self.archive_root and end - start >= DAY:
                async for rows in archive_funding(self.archive_root, tally.symbol, start, end):
                    tally.from_archive += self.folder.add_funding(tally.symbol, rows)

    def _gaps(self, symbol: str, after: int, until: int) -> list[tuple[int, int]]:
        """Both ends, and wherever two settlements are further apart than the exchange ever leaves them."""
        times = [after, *(time for time, _, _ in self.folder.funding(symbol).between(after, until)), until]
        return [
            (start, end)
            for start, end in pairwise(times)
            if end - start > (0 if start == after or end == until else BASE_INTERVAL)
        ]

    def _unrecorded(self, symbol: str, after: int, until: int) -> list[int]:
        return list(self.folder.funding(symbol).unrecorded(self.folder.read(symbol, after, until)).tolist())
