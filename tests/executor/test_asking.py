"""When the executor asks a user's strategy, and which bar its answer applies to."""

from types import SimpleNamespace

import pytest

from remem.contracts.feed import Bar, BarBatch
from remem.portfolio.state import Kept
from remem.portfolio.targets import Allocation
from remem.settings import Settings
from remem.strategies.relay import RelayedAnswer
from remem.times import DAY, HOUR, MINUTE, parse_time, wall_ms
from remem_executor import trading

MIDNIGHT = parse_time("2024-01-02")
ANSWER = RelayedAnswer(MIDNIGHT, Allocation({"BTCUSDT": 0.4}))


class DailyStrategy:
    """Stands in for the process, and answers only when a test says so."""

    period, is_ready, trouble, answer, questions = DAY, True, "", None, 0

    def keep_running(self):
        pass

    async def wait(self, seconds):
        pass

    def ask(self, portfolio, state):
        self.questions, self.asked_from = self.questions + 1, state

    def excuse(self):
        self.trouble = ""

    def take_answer(self):
        answer, self.answer = self.answer, None
        return answer


@pytest.fixture
def executor(monkeypatch):
    strategy, state, applied = DailyStrategy(), SimpleNamespace(asked_at=0, kept=Kept("after", "before")), []
    monkeypatch.setattr(trading, "StrategyProcess", lambda *_: strategy)
    portfolios = SimpleNamespace(
        states={"mine": state},
        undecided=lambda _, batch: batch.bars,
        preview=lambda *_: SimpleNamespace(equity=1),
    )
    running = trading.Trading(
        {"mine": SimpleNamespace(is_users_own=True)}, portfolios, None, Settings(), None
    )

    async def take(time, *symbols, watched=()):
        async def commit(answers, is_last):
            if symbols and (answer := answers.get("mine")):
                applied.append((time, answer))
                state.asked_at = answer.asked_at

        bars, read = ([Bar.model_construct(symbol=name) for name in names] for names in (symbols, watched))
        await running.take(
            BarBatch(time=time, watermark=time, sent_at=wall_ms(), bars=bars, watched=read), commit
        )

    return SimpleNamespace(take=take, strategy=strategy, state=state, applied=applied)


async def test_a_late_answer_outlasts_batches_without_bars(executor):
    await executor.take(MIDNIGHT, "BTCUSDT")
    executor.strategy.answer = ANSWER
    await executor.take(MIDNIGHT + 6 * MINUTE)
    await executor.take(MIDNIGHT + HOUR, "BTCUSDT")
    assert executor.applied == [(MIDNIGHT + HOUR, ANSWER)]
    assert executor.strategy.questions == 1


async def test_it_is_asked_again_when_a_straggler_completes_its_bar(executor):
    executor.state.asked_at = MIDNIGHT
    await executor.take(MIDNIGHT, "ETHUSDT")
    assert (executor.strategy.questions, executor.strategy.asked_from) == (1, "before")
    await executor.take(MIDNIGHT + MINUTE, "BTCUSDT", "ETHUSDT")
    assert executor.strategy.questions == 1


async def test_a_watched_straggler_has_it_asked_again_for_the_next_bar(executor):
    executor.state.asked_at = MIDNIGHT
    await executor.take(MIDNIGHT, watched=["ETHBTC"])
    assert (executor.strategy.questions, executor.strategy.asked_from) == (1, "before")
    executor.strategy.answer = ANSWER
    await executor.take(MIDNIGHT + MINUTE, watched=["ETHBTC"])
    await executor.take(MIDNIGHT + MINUTE, "BTCUSDT")
    assert (executor.strategy.questions, executor.applied) == (1, [(MIDNIGHT + MINUTE, ANSWER)])


async def test_one_that_starts_at_last_is_asked_only_if_it_has_missed_its_turn(executor):
    executor.state.asked_at, executor.strategy.trouble = MIDNIGHT, "Its process ended."
    await executor.take(MIDNIGHT + HOUR, "BTCUSDT")
    assert (executor.strategy.questions, executor.strategy.trouble) == (0, "")
    await executor.take(MIDNIGHT + DAY + HOUR, "BTCUSDT")
    assert (executor.strategy.questions, executor.strategy.asked_from) == (1, "after")
