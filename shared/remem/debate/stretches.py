"""Past bars as a debate engine goes through them, which is only where something happens."""

from remem.debate.schedule import Cadence, DebateSchedule, Moment, clear_regimes
from remem.market.frame import FeatureFrame


class Stretch:
    """The bars of one frame with `start <= known_at < end`."""

    def __init__(self, frame: FeatureFrame, start: int, end: int) -> None:
        part = slice(*frame.known_at.searchsorted((start, end)).tolist())
        self.symbol, self.times = frame.symbol, frame.known_at[part]
        self._closes = frame.candles.close[part]
        self._states, self._ready = frame.states[part], frame.ready[part]
        self._regimes = clear_regimes(self._states)
        self._last = int(self.times[-1]) if self.times.size else start

    def turning_points(self, schedule: DebateSchedule, cadence: Cadence) -> list[int]:
        return schedule.turning_points(self.times[self._ready], self._regimes[self._ready], cadence)

    def first_from(self, time: int) -> list[int]:
        """The time of the first bar at or after `time`, if there is one."""
        return [int(self.times[self.times.searchsorted(time)])] if time <= self._last else []

    def moment(self, time: int) -> Moment | None:
        if time > self._last or self.times[at := self.times.searchsorted(time)] != time:
            return None
        state = self._states[at].tolist() if self._ready[at] else None
        return Moment(self.symbol, float(self._closes[at]), state, int(self._regimes[at]))

    def debate_times(self, cadence: Cadence) -> list[int]:
        """When a new engine would debate this symbol. Nothing that is said changes that."""
        schedule = DebateSchedule()
        stops = sorted(set(self.turning_points(schedule, cadence)))
        regimes = self._regimes[self.times.searchsorted(stops)].tolist()
        return [
            time
            for time, regime in zip(stops, regimes, strict=True)
            if schedule.advance(time, regime, cadence)
        ]
