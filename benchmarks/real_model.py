"""Does a real local model run a `debate` portfolio, and how many of its replies can be used?

One character, since a call takes many seconds on a CPU, speaks once a day on the last days of a file of
hourly candles: in a backtest, and then in the demo.
Run: python -m benchmarks.real_model http://localhost:11434/v1 MODEL BTCUSDT-1h.csv [--days 5]
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from remem.files import read_candles
from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from remem.times import DAY, iso
from tests.support.bots import Demo
from tests.support.processes import REMEM

PATIENCE_S = 3600


def settings_text(url, model):
    others = "".join(f"{name}.enabled = false\n" for name in DEFAULT_PORTFOLIOS if name != "main")
    return f"""
[llms.local]
provider = "openai"
base_url = "{url}"
model = "{model}"
max_prompt_tokens = 3000
max_output_tokens = 1000
timeout_s = {PATIENCE_S}
replay_wait_s = {PATIENCE_S}

[[debate.characters]]
name = "Analyst"

[portfolios]
main = {{ strategy = "debate", llm = "local", params = {{ every = "1d" }} }}
{others}"""


def tell(where, faults, fills):
    print(f"{where}: {faults['']} of {faults.total()} replies could be used; {fills} fills.", flush=True)
    for fault, count in faults.items():
        if fault:
            print(f"  {count} times: {fault}")


def backtest(folder, data, start):
    command = [*REMEM, "backtest", "--data", data, "--from", start, "--portfolio", "main", "--yes", "--json"]
    done = subprocess.run(
        [*command, "--debates", "debates.jsonl"], cwd=folder, check=True, stdout=subprocess.PIPE
    )
    debates = [json.loads(line) for line in (folder / "debates.jsonl").read_text().splitlines()]
    exchanges = [each for debate in debates for each in debate["exchanges"] + debate["unusable_exchanges"]]
    tell("Backtest", Counter(each["fault"] for each in exchanges), json.loads(done.stdout)["fills"])
    print(f"  Its last reply: {exchanges[-1]['messages'][-1]['content']}")
    print(
        f"  Verdicts: {[verdict['action'] for debate in debates for verdict in debate['verdicts']]}",
        flush=True,
    )


def demo(folder, data, start):
    with Demo(
        folder, "--data", data, "--live-from", start, "--speed", "max", "--config", "remem.toml"
    ) as bot:
        bot.api.wait_for_the_end(PATIENCE_S)
        debates = [bot.api.get(f"debates/{each['id']}") for each in bot.api.all("debates", limit=100)]
        faults = Counter(each["fault"] for debate in debates for each in debate["exchanges"])
        tell("Demo", faults, bot.api.get("portfolio")["fills"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--days", type=int, default=5, help="of the backtest; the demo takes the last one")
    given = parser.parse_args()
    data, end = given.data.absolute(), int(read_candles([given.data])[0].known_at[-1])
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "remem.toml").write_text(settings_text(given.url, given.model))
        backtest(Path(name), data, iso(end - given.days * DAY))
        demo(Path(name), data, iso(end - DAY))


if __name__ == "__main__":
    main()
