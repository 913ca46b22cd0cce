"""A secret among a strategy's parameters reaches the strategy, and is neither stored nor shown."""

import json

import pytest

from remem.settings.passwords import HIDDEN, hide_secret_parameters
from remem_lab import api

SECRET = "s3cret-0f-mine"
STRATEGY = f"""
from remem.strategies import Strategy

class Mine(Strategy):
    token: str = ""
    weight: float = 0.5

    def targets(self, market, portfolio):
        return {{market.symbols[0]: self.weight}} if self.token[::-1] == {SECRET[::-1]!r} else {{}}
"""


@pytest.mark.parametrize(
    "name",
    [
        *("token", "TOKEN", "bot_token", "accessToken", "apikey", "api_key", "apiKey", "binance_key", "key"),
        *("secret", "client_secret", "password", "db_pass", "pwd", "passphrase", "private_key", "auth"),
        *("Authorization", "x-api-key", "credentials", "cookie", "webhook", "webhook_url", "token_2"),
        *("api_key_binance", "token_telegram", "password_db", "secret_id", "jwt", "seed_phrase", "APIKey"),
    ],
)
def test_a_value_under_a_secrets_name_is_hidden_at_any_depth(name):
    given = {name: SECRET, "feeds": [{name: SECRET, "days": 3}]}
    assert hide_secret_parameters(given) == {name: HIDDEN, "feeds": [{name: HIDDEN, "days": 3}]}


def test_ordinary_parameters_stay_readable():
    given = {"sort_key": "volume", "max_tokens": 500, "token": "BTC", "use_token": True, "bypass": "no"}
    given |= {"low_pass": 10, "min_pass": 3, "cost_per_token": 0.1, "rank_key": "return_30d", "author": "me"}
    given |= {"tokens": ["BTC-USDT", "RENDER", "1INCH"], "base_token": "btc", "keyword": "halving-news"}
    assert hide_secret_parameters(given) == given
    assert hide_secret_parameters({"password": 1234, "credentials": {"user": "me"}}) == {
        "password": HIDDEN,
        "credentials": {"user": HIDDEN},
    }


def test_no_output_report_or_stored_file_holds_it(workspace):
    (workspace.folder / "mine.py").write_text(STRATEGY)
    (workspace.folder / "remem.toml").write_text(
        f'[portfolios.mine]\nstrategy = "mine.py"\nparams = {{ token = "{SECRET}" }}'
    )
    mine = f"--data bars --strategy mine.py --set token={SECRET}"
    assert workspace.json(f"backtest {mine}")["fills"] > 0
    commands = [
        *(f"backtest {mine} --report a.html", f"sweep {mine} --grid weight=0.2,0.4 --workers 1"),
        f"sweep --data bars --strategy mine.py --grid token={SECRET},x{SECRET} --workers 1",
        *("compare --data bars --portfolio mine --portfolio hold", "runs compare 1 2", "runs list"),
        *("runs show 1", "runs show 4", "config"),
    ]
    for command in commands:
        for form in ("", " --json"):
            shown = workspace.run(command + form)

            assert SECRET not in shown.output, command
    for path in [workspace.folder / "a.html", *workspace.runs.glob("*/*")]:
        assert SECRET.encode() not in path.read_bytes(), path
    assert "token is secret, and was not stored" in api.repeat(1).changes[-1]
    assert workspace.json(f"runs repeat 1 --set token={SECRET}")["identical"]


def test_a_failure_that_quotes_it_does_not_show_it(workspace):
    look_up = "        {0.2: 0}[0.2 if self.weight < 0.3 else self.token]\n"
    (workspace.folder / "mine.py").write_text(
        STRATEGY.replace("        return {", look_up + "        return {")
    )
    found = api.sweep(
        workspace.frames, "mine.py", {"weight": [0.2, 0.4]}, params={"token": SECRET}, workers=1
    )
    assert f"KeyError: '{HIDDEN}'" in found.summary["failed"][0]["error"]
    assert SECRET not in (workspace.runs / "1/run.json").read_text() + found._repr_html_()


def test_one_that_an_earlier_release_stored_in_clear_is_not_shown(workspace):
    (workspace.folder / "mine.py").write_text(STRATEGY)
    workspace.run(f"backtest --data bars --strategy mine.py --set token={SECRET}")
    path = workspace.runs / "1/run.json"
    path.write_text(json.dumps(json.loads(path.read_text().replace(HIDDEN, SECRET)) | {"format": 1}))
    assert json.dumps(workspace.json("runs show 1")).count(HIDDEN) == 3
    assert SECRET not in workspace.run("runs show 1").output


def test_a_password_in_a_url_is_hidden_however_long_it_is():
    given = {"cache": f"redis://me:{'x' * 2_000}@127.0.0.1"}
    assert hide_secret_parameters(given) == {"cache": f"redis://me:{HIDDEN}@127.0.0.1"}
