"""A download as the terminal shows it."""

from dataclasses import replace

from remem.errors import Unavailable, UserError
from remem.runtime.logs import configure_logs
from remem.settings import Settings
from remem.times import DAY, NEVER, iso, parse_time
from remem_cli.output.printing import progress_bars
from remem_feed.binance.futures import FuturesRest, rest_of
from remem_feed.binance.payloads import ExchangeInfo
from remem_feed.binance.rest import BinanceRest, RegionBlock
from remem_feed.destinations import CandleFolder, Destination
from remem_feed.download import Download, Tally, market_time
from remem_feed.funding.download import FundingDownload
from remem_feed.listing import history_start, refuse_misfits, venue_of
from remem_feed.universe import symbols_to_trade

_FIRST_CANDLES = parse_time("2017-07-01")
"""Binance opened in this month."""


async def download_with_progress(
    settings: Settings, destination: Destination, start: str | None, end: str | None
) -> None:
    configure_logs("warning", settings.secrets())
    progress = progress_bars()

    def report(tally: Tally) -> None:
        progress.update(tasks[tally.symbol], completed=tally.done, total=tally.wanted)

    async with rest_of(settings.exchange) as rest:
        symbols = [*await symbols_to_trade(rest, settings.market), *settings.market.watch]
        tasks = {symbol: progress.add_task(symbol, total=None) for symbol in symbols}
        first, last = download_range(settings, start, end, await market_time(rest))
        if info := await _exchange_info(settings, rest):
            refuse_misfits(symbols, info, "--symbol or [market]")
        destination.claim_venue(venue_of(settings, info) if info else settings.exchange.identity)
        interval = settings.timescale.interval
        download = Download(rest, settings.exchange.archive_root, destination, interval, first, last, report)
        print(f"Fetching {settings.market.interval} bars from {iso(first)} to {iso(last)}.")
        with progress:
            try:
                tallies = [await _fetch(download, symbol, info) for symbol in tasks]
            except Unavailable as error:
                raise Unavailable(
                    f"{error} What was fetched is kept; run the command again to resume."
                ) from None
    if not any(tally.done for tally in tallies):
        raise UserError("The exchange has no candles in that period. Check --from and --to.")


async def _exchange_info(settings: Settings, rest: BinanceRest) -> ExchangeInfo | None:
    """Where REST is blocked, the archive may still answer."""
    try:
        return await rest.exchange_info(settings.market.symbols)
    except (Unavailable, RegionBlock):
        return None


async def _fetch(download: Download, symbol: str, info: ExchangeInfo | None) -> Tally:
    """A home's funding is left to its feed, which must store it in order."""
    rules, folder = info.instruments.get(symbol) if info else None, download.destination
    end = min(download.end, rules.last_close(download.interval) if rules else NEVER)
    tally = _show(await replace(download, end=end).fetch(symbol), "bars")
    if isinstance(download.rest, FuturesRest) and isinstance(folder, CandleFolder) and tally.done:
        candles = folder.read(symbol, download.start, end)
        funding = FundingDownload(download.rest, download.archive_root, folder)
        _show(
            await funding.fetch(symbol, int(candles.open_time[0]), int(candles.known_at[-1])), "settlements"
        )
    return tally


def download_range(settings: Settings, start: str | None, end: str | None, now: int) -> tuple[int, int]:
    grid = min(settings.timescale.interval, DAY)
    last = min(parse_time(end) if end else now, now) // grid * grid
    first = parse_time(start) if start else _usual_start(settings, last)
    first = -(-max(first, _FIRST_CANDLES) // grid) * grid
    if first >= last:
        raise UserError(
            f"No bar fits between {iso(first)} and {iso(last)}. Give an earlier --from or a later --to."
        )
    return first, last


def _usual_start(settings: Settings, end: int) -> int:
    """What a first start fetches: daily bars back to listing, and of others what fills memory."""
    return 0 if settings.timescale.interval == DAY else history_start(settings, end)


def _show(tally: Tally, unit: str) -> Tally:
    counts = {
        "from the archive": tally.from_archive,
        "by REST": tally.from_rest,
        "already there": tally.held,
        "that the exchange lacks": tally.wanted - tally.done,
    }
    parts = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count > 0)
    print(f"{tally.symbol}: {tally.done:,} {unit}{f' ({parts})' if parts else ''}.", *tally.notes)
    return tally
