"""A strategy imports the files beside it as they are now, and never another strategy's."""

import os
import shutil
import sys
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest

from remem.errors import UserError
from remem_lab import api

CASES = Path(__file__).parents[1] / "fixtures/cases"
BARS = CASES / "DEMOUSDT-1d.csv"
STRATEGY = """
import sys
from importlib import import_module
from pathlib import Path

from remem.strategies import Strategy
{on_loading}

class Sized(Strategy):
    def targets(self, market, portfolio):
        {on_asking}
        return {{market.symbols[0]: sizing.WEIGHT}}
"""
WAYS = {
    "at the top": ("sizing.py", "import sizing", ""),
    "when it is asked": ("sizing.py", "", "import sizing"),
    "by importlib": ("sizing.py", "", "sizing = import_module('sizing')"),
    "through another module": ("sizing.py", "from between import sizing", ""),
    "from a folder": ("lib/sizing.py", "from lib import sizing", ""),
    "from a folder that it puts on the path": (
        "lib/sizing.py",
        "sys.path.insert(0, str(Path(__file__).parent / 'lib'))",
        "import sizing",
    ),
}


def write(folder, weight, way="at the top"):
    """Every version of the helper has the same size and time of change."""
    name, on_loading, on_asking = WAYS[way]
    (helper := folder / name).parent.mkdir(parents=True, exist_ok=True)
    helper.write_text(f"WEIGHT = {weight}\n")
    os.utime(helper, (1e9, 1e9))
    (folder / "between.py").write_text("import sizing")
    (folder / "sized.py").write_text(STRATEGY.format(on_loading=on_loading, on_asking=on_asking))
    return folder / "sized.py"


def exposure_of(strategy):
    return round(api.backtest(BARS, strategy, store=False).summary["mean_exposure"], 1)


@pytest.mark.parametrize("way", WAYS)
def test_an_edit_to_a_helper_counts_in_the_next_backtest(tmp_path, monkeypatch, way):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    path_before = list(sys.path)
    assert [exposure_of(write(tmp_path, weight, way)) for weight in (0.1, 0.4)] == [0.1, 0.4]
    assert sys.path == path_before
    assert "sizing" not in sys.modules


@pytest.mark.parametrize("way", WAYS)
def test_two_strategies_with_helpers_of_one_name_each_get_their_own(tmp_path, way):
    strategies = {name: write(tmp_path / name, weight, way) for name, weight in (("a", 0.1), ("b", 0.4))}
    table = api.compare(BARS, strategies, store=False).table
    assert table["mean_exposure"].round(1).to_list() == [0.1, 0.4]


def test_each_row_of_a_comparison_equals_its_own_backtest(workspace):
    flags = f"--data {BARS} --from 2023-03-01 --config {CASES}/same-helper-name/remem.toml"
    rows = workspace.json(f"compare {flags} --portfolio small --portfolio large")["portfolios"]
    for name, weight in (("small", 0.1), ("large", 0.4)):
        alone = workspace.json(f"backtest {flags} --portfolio {name}")
        assert rows[name]["net_return"] == alone["net_return"]
        assert alone["mean_exposure"] == pytest.approx(weight, abs=0.005)


def test_a_missing_helper_is_not_taken_from_another_strategys_folder(tmp_path):
    exposure_of(CASES / "edited-helper/sized.py")
    with pytest.raises(UserError, match="No module named 'sizing'"):
        exposure_of(shutil.copy(CASES / "edited-helper/sized.py", tmp_path))


def test_the_programs_own_module_of_that_name_is_neither_used_nor_lost(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sizing", own := SimpleNamespace(WEIGHT=0.9))
    assert exposure_of(write(tmp_path, 0.4)) == 0.4
    assert sys.modules["sizing"] is own


def test_a_parameter_may_be_of_a_helpers_class_as_the_program_imported_it(tmp_path, monkeypatch):
    (tmp_path / "levels_beside.py").write_text("import enum\nclass Level(enum.Enum):\n    HIGH = 0.4")
    source = STRATEGY.format(on_loading="from levels_beside import Level", on_asking="")
    source = source.replace("sizing.WEIGHT", "self.level.value").replace("y):\n", "y):\n    level: Level\n")
    (tmp_path / "sized.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    params = {"level": import_module("levels_beside").Level.HIGH}
    summary = api.backtest(BARS, tmp_path / "sized.py", params=params, store=False).summary
    assert round(summary["mean_exposure"], 1) == 0.4


def test_a_file_named_like_a_library_does_not_replace_it(tmp_path):
    for name in ("colorsys", "numpy", "remem"):
        (tmp_path / f"{name}.py").write_text("raise RuntimeError('the wrong one')")
    strategy = write(tmp_path, 0.4)
    strategy.write_text(f"import colorsys, numpy\n{strategy.read_text()}")
    assert exposure_of(strategy) == 0.4


def test_a_sweep_loads_a_helper_once(tmp_path):
    strategy = write(tmp_path, 0.4)
    (tmp_path / "sizing.py").write_text(f"WEIGHT = 0.4\nopen({str(tmp_path / 'loads')!r}, 'a').write('x')")
    api.sweep(BARS, strategy, {"every": ["1d", "2d", "3d"]}, workers=1, store=False)
    assert (tmp_path / "loads").read_text() == "x"
