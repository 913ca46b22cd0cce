"""Amounts are `Decimal`, and are written as plain digits, never as `8.8E-6`."""

from decimal import Decimal
from typing import Annotated

from pydantic import PlainSerializer

ZERO = Decimal(0)


def to_decimal(value: float) -> Decimal:
    """The shortest decimal that reads back as this float: the exchange's own digits, up to 15 of them."""
    return Decimal(repr(float(value)))


def rounded(amount: float | Decimal) -> Decimal:
    """To ten significant digits: for derived figures, never for balances."""
    return Decimal(f"{amount:.10g}")


def plain(amount: Decimal) -> str:
    text = format(amount, "f")
    return text.rstrip("0").rstrip(".") if "." in text else text


Money = Annotated[Decimal, PlainSerializer(plain, return_type=str, when_used="json")]
