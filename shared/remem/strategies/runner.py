"""A strategy at work in one portfolio. Whatever its kind, it answers in fractions of equity."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np

from remem.portfolio.skipping import Leeway, QuietBars
from remem.portfolio.steps import Step, TradeDecision
from remem.strategies.aims import Aim, Aims, Block, Explanation
from remem.strategies.context import StrategyContext
from remem.strategies.data import share_of
from remem.times import NEVER

Weights = Mapping[str, float]


class Runner(ABC):
    def __init__(self, context: StrategyContext) -> None:
        self._context, self._state = context, context.account.state

    @abstractmethod
    def answer(self, step: Step) -> Weights | None:
        """The weights to hold after this step's fills. A symbol left out is closed. None starts no trade."""

    @abstractmethod
    def foresee(self, block: Block) -> None:
        """A backtest says which bars it will take next."""

    @abstractmethod
    def aims(self, block: Block) -> Aims:
        """Its targets and bands on the bars just stepped: the block from `foresee`, or else the last step."""

    @abstractmethod
    def explain(self, symbol: str, time: int) -> Explanation:
        """Why it chose its target, for a symbol that it had a view on in the last step."""

    def explain_without_a_view(self, decision: TradeDecision) -> Explanation:
        """For a decision that no target of the last step is behind, such as a sale by a stop."""
        return Explanation()

    def observe(self, step: Step) -> None:  # noqa: B027
        """It is shown what became of its answer."""

    def forecasts(self) -> Mapping[int, Mapping[str, float]] | None:
        """By round, up to the last bar stepped. None unless the strategy makes forecasts of its own."""
        return None

    def quiet_until(self) -> int:
        """From this time on it must be asked, whatever the prices."""
        return NEVER

    def sit_out(self, quiet: QuietBars) -> int:
        """On how many of these bars, from the first, it would leave the portfolio as it is."""
        return len(quiet.times)

    def leeway(self, rows: slice) -> Leeway | None:
        """On those rows of the block foreseen. None if no drift of a weight makes it trade."""
        return None

    def aims_of(self, step: Step) -> dict[str, Aim]:
        """The target and band of each symbol that it had a view on in the last step."""
        if step.late:
            return {}
        block, present = self._block_of(step), self._state.weights()
        aims, found = self.aims(block), {}
        for column in np.flatnonzero(aims.has_view[0]).tolist():
            symbol, cell = block.symbols[column], (0, column)
            if math.isnan(target := aims.targets.item(cell)):
                weight = present[symbol]
                found[symbol] = Aim(weight, weight, 0.0, weight / block.shares.item(0))
                continue
            band = aims.bands.item(cell) if aims.bands.item(cell) < math.inf else 0.0
            tilted = aims.tilted is not None and aims.tilted.item(cell)
            found[symbol] = Aim(aims.wanted.item(cell), target, band, aims.priors.item(cell), tilted)
        return found

    def _block_of(self, step: Step) -> Block:
        data, listing = self._context.data, self._context.account.listing
        symbols = [bar.symbol for bar in step.bars]
        found = (data.row_of(symbol, step.time) if symbol in listing.symbols else None for symbol in symbols)
        rows = np.array([[row.start if row else -1 for row in found]], dtype=np.int64)
        return Block(np.array([step.time]), symbols, rows, np.array([[share_of(listing)]]))
