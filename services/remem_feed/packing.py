"""Packs a stretch of candles into about a quarter of its size, without losing a digit."""

import zlib

import numpy as np

from remem.market.candles import COLUMNS, Candles, Floats, Ints

_MOST_DECIMALS = 12
_RAW_BITS = 255


def pack(candles: Candles) -> bytes:
    """Prices become whole ticks, and each column its steps, which are small numbers that deflate well."""
    decimals, columns = zip(*(_as_integers(getattr(candles, name)) for name in COLUMNS[1:]), strict=True)
    steps = np.diff(np.stack([candles.open_time, *columns]), prepend=0)
    unsigned = ((steps << 1) ^ (steps >> 63)).astype("<i8")
    planes = unsigned.view(np.uint8).reshape(len(COLUMNS), -1, 8).transpose(0, 2, 1)
    return bytes(decimals) + zlib.compress(planes.tobytes(), 3)


def unpack(symbol: str, interval: int, packed: bytes) -> Candles:
    decimals, deflated = packed[: len(COLUMNS) - 1], packed[len(COLUMNS) - 1 :]
    planes = np.frombuffer(zlib.decompress(deflated), np.uint8).reshape(len(COLUMNS), 8, -1)
    unsigned = np.ascontiguousarray(planes.transpose(0, 2, 1)).view("<u8")[:, :, 0]
    steps = (unsigned >> 1).astype(np.int64) ^ -(unsigned & 1).astype(np.int64)
    times, *columns = np.cumsum(steps, axis=1)
    floats = (
        column.view(np.float64) if places == _RAW_BITS else column / 10.0**places
        for places, column in zip(decimals, columns, strict=True)
    )
    return Candles(symbol, interval, times, *floats)


def _as_integers(values: Floats) -> tuple[int, Ints]:
    for places in range(_MOST_DECIMALS + 1):
        if np.abs(values).max() >= 2**53 / 10.0**places:
            break
        scaled = np.rint(values * 10.0**places)
        if np.array_equal(scaled / 10.0**places, values):
            return places, scaled.astype(np.int64)
    return _RAW_BITS, np.ascontiguousarray(values, dtype=np.float64).view(np.int64)
