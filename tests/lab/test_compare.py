"""Portfolios side by side."""

from dataclasses import replace

import pytest

from remem.errors import UserError
from remem.policy.rl.agent import Agent
from remem.times import DAY, parse_time
from remem_lab import api
from remem_lab.backtest import backtesting
from tests.support.agents import random_agent, saved
from tests.support.markets import frame_of, scenario
from tests.support.sweeps import Momentum, daily_market

pytestmark = pytest.mark.slow

SETTINGS = """
[portfolios.main]
strategy = "momentum.py"
[portfolios.dear]
strategy = "momentum.py"
broker = { fee_bps = 100 }
[portfolios.broken]
strategy = "momentum.py"
params = { days = 13 }
"""


def test_each_row_is_that_portfolios_own_backtest(workspace):
    (workspace.folder / "remem.toml").write_text(SETTINGS)
    found = workspace.json(
        "compare --data bars --portfolio main --portfolio dear --portfolio hold --report all.html"
    )
    assert list(found["portfolios"]) == ["main", "dear", "hold"]
    for name, row in found["portfolios"].items():
        alone = workspace.json(f"backtest --data bars --portfolio {name} --no-store")
        assert {key: row[key] for key in alone} == alone
        assert api.load_run(row["run"]).name == name
        assert api.repeat(row["run"]).identical
    assert found["portfolios"]["dear"]["against_first"]["lead_interval"][1] < 0
    assert found["configurations"] == 3
    assert found["verdict"] in (workspace.folder / "all.html").read_text()


def test_a_portfolio_that_fails_leaves_the_others_their_results(workspace):
    (workspace.folder / "home").mkdir()
    (workspace.folder / "home" / "remem.toml").write_text(SETTINGS.replace("momentum.py", "../momentum.py"))
    found = workspace.json("compare --data bars --portfolio broken --portfolio main", exit_code=1)
    assert list(found["portfolios"]) == ["main"]
    assert "ValueError: unlucky" in found["failed"]["broken"]
    with pytest.raises(UserError, match=r"--set portfolios.NAME.params.days=5"):
        workspace.run("compare --data bars --set days=5")


def test_the_default_portfolios_share_one_training_and_one_period(workspace, monkeypatch):
    trainings, train = [], backtesting._train_fast
    monkeypatch.setattr(backtesting, "_train_fast", lambda *given: trainings.append(1) or train(*given))
    frames = {each.symbol: frame_of(each.resampled(900_000)) for each in scenario(1, history_days=20).market}
    found = api.compare(frames, settings={"embedding.provider": "hashing"})
    rows = found.summary["portfolios"]
    assert rows.keys() >= {"main", "hold", "trend", "no_memory", "constant"}
    assert len(trainings) == 1
    assert len({(row["from"], row["to"]) for row in rows.values()}) == 1
    assert found.summary["verdict"].startswith("Too little data")
    assert found.table["name"].to_list() == list(rows)


def test_a_planted_edge_stands_out_and_names_stay_text(workspace):
    entrants = {"<b>late</b>": Momentum(skip=60), "right": Momentum(), "hold": "hold"}
    found = api.compare(daily_market(0, days=1_500, echo=0.25), entrants)
    assert found.summary["best"] == "right"
    assert found.summary["verdict"].startswith("There is evidence of an edge")
    assert "<b>late" not in found._repr_html_()
    assert "&lt;b&gt;late" in found._repr_html_()


def test_a_model_that_was_trained_on_the_tested_bars_is_given_no_edge(workspace):
    found = api.compare(daily_market(0, days=1_500, echo=0.25), {"right": Momentum()})
    right = found.entrants["right"]

    def verdict_if_trained_until(time):
        trained = right._replace(summary=right.summary | {"model": {"to": time}})
        return replace(found, entrants={"right": trained}).summary["verdict"]

    assert verdict_if_trained_until("2015-01-01T00:00:00Z").startswith("There is evidence of an edge")
    assert verdict_if_trained_until("2017-01-01T00:00:00Z").startswith("No edge shown: the model was trained")


def test_an_agent_that_was_trained_on_the_folds_is_not_evaluated(workspace):
    agent = random_agent(DAY)
    late = Agent(agent.weights, agent.card.model_copy(update={"end": parse_time("2015-09-01")}))
    saved(late, workspace.folder / "home" / "agent.safetensors")
    settings = '[portfolios.paper]\nstrategy = "rl"\nparams = { model = "agent.safetensors" }\n'
    (workspace.folder / "home" / "remem.toml").write_text(settings)
    with pytest.raises(UserError, match=r"trained until 2015-09-01.*would flatter it"):
        workspace.run("evaluate --data bars --portfolio paper --workers 1")


def test_a_portfolio_that_no_model_spoke_in_repeats_beside_one_that_had_a_model(workspace):
    (workspace.folder / "remem.toml").write_text('[portfolios.spoken]\nstrategy = "debate"\nllm = "default"')
    found = workspace.json("compare --data bars --portfolio hold --portfolio spoken", exit_code=1)
    assert "No model is set up" in found["failed"]["spoken"]
    assert api.repeat(found["portfolios"]["hold"]["run"]).identical
