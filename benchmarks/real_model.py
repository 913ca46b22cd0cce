"""Does a real local model run a portfolio, and how many of its replies can be used?

`model` takes its turns on the last days of some files of hourly candles, by the example's instructions: in a
backtest, and then in the demo. With --debate one character speaks instead, once a day.
Run: python -m benchmarks.real_model http://localhost:8080/v1 MODEL BTCUSDT-1h.csv ETHUSDT-1h.csv [--turns 50]
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from remem.files import read_candles
from remem.settings.portfolios import DEFAULT_PORTFOLIOS
from remem.times import DAY, HOUR, iso
from tests.support.bots import ROOT, Demo
from tests.support.processes import REMEM

PATIENCE_S = 3600


def settings_text(url, model, debates):
    told = f'instructions_file = "{ROOT / "examples/instructions.txt"}"'
    strategy, params = ("debate", 'every = "1d"') if debates else ("model", told)
    others = "".join(f"{name}.enabled = false\n" for name in DEFAULT_PORTFOLIOS if name != "main")
    return f"""
[llms.local]
provider = "openai"
base_url = "{url}"
model = "{model}"
max_prompt_tokens = 2000
max_output_tokens = 400
timeout_s = {PATIENCE_S}
replay_wait_s = {PATIENCE_S}

[[debate.characters]]
name = "Analyst"

[portfolios]
main = {{ strategy = "{strategy}", llm = "local", params = {{ {params} }} }}
{others}"""


def tell(where, faults, fills):
    print(f"{where}: {faults['']} of {faults.total()} replies could be used; {fills} fills.", flush=True)
    for fault, count in faults.items():
        if fault:
            print(f"  {count} times: {fault}")


def backtest(folder, data, start):
    command = [*REMEM, "backtest", *data, "--from", start, "--portfolio", "main", "--yes", "--json"]
    done = subprocess.run(
        [*command, "--debates", "debates.jsonl"], cwd=folder, check=True, stdout=subprocess.PIPE
    )
    debates = [json.loads(line) for line in (folder / "debates.jsonl").read_text().splitlines()]
    exchanges = [each for debate in debates for each in debate["exchanges"] + debate["unusable_exchanges"]]
    tell("Backtest", Counter(each["fault"] for each in exchanges), json.loads(done.stdout)["fills"])
    print(f"  Its last reply: {exchanges[-1]['messages'][-1]['content']}")
    answers = [each["answer"] for each in debates if "answer" in each and each["exchanges"]]
    if answers:
        whole = [each for each in answers if not each["mistakes"]]
        print(
            f"  {len(answers)} of {len(debates)} turns had an answer, and {len(whole)} had no mistake in it."
        )
        print(f"  {sum(bool(each['positions']) for each in answers)} named a position that could be taken.")
        lines = (re.sub(r"[\d.]*\d", "N", line) for each in answers for line in each["mistakes"])
        print(f"  Mistakes: {Counter(lines)}", flush=True)


def demo(folder, data, start):
    with Demo(folder, *data, "--live-from", start, "--speed", "max", "--config", "remem.toml") as bot:
        bot.api.wait_for_the_end(PATIENCE_S)
        debates = [bot.api.get(f"debates/{each['id']}") for each in bot.api.all("debates", limit=100)]
        faults = Counter(each["fault"] for debate in debates for each in debate["exchanges"])
        tell("Demo", faults, bot.api.get("portfolio")["fills"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("model")
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument(
        "--turns", type=int, default=50, help="of the backtest; the demo takes the last 8 hours"
    )
    parser.add_argument("--debate", action="store_true")
    given = parser.parse_args()
    data, end = (
        [f"--data={each.absolute()}" for each in given.data],
        int(read_candles(given.data)[0].known_at[-1]),
    )
    period = DAY if given.debate else 4 * HOUR
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "remem.toml").write_text(settings_text(given.url, given.model, given.debate))
        backtest(Path(name), data, iso(end - (given.turns - 1) * period))
        demo(Path(name), data, iso(end - 8 * HOUR))


if __name__ == "__main__":
    main()
