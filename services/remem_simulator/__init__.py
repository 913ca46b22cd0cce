"""A Binance stand-in on loopback, replaying files or a seeded synthetic market."""

from remem_simulator.app import Simulator
from remem_simulator.faults import Bars, Faults
from remem_simulator.scenario import Scenario, parse_speed, prepare

__all__ = ["Bars", "Faults", "Scenario", "Simulator", "parse_speed", "prepare"]
