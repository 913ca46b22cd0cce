"""An outside agent: it holds the last day's best coin, and forecasts that the leaders go on leading.

REMEM_TOKEN=... python examples/agent.py http://127.0.0.1:8000

Each run is one turn. docs/connect-an-agent.md says how to enter its portfolio and get the token.
"""

import os
import sys

import httpx2

headers = {"Authorization": f"Bearer {os.environ['REMEM_TOKEN']}"}
bot = httpx2.Client(base_url=f"{sys.argv[1].rstrip('/')}/api/v1/", headers=headers)


def ask(method: str, path: str, **options):
    reply = bot.request(method, path, **options)
    return reply.json() if reply.is_success else sys.exit(reply.json()["error"]["message"])


def last_days_return(symbol: str) -> float:
    candles = ask("GET", "candles", params={"symbol": symbol, "interval": "1h", "limit": 24})["items"]
    return float(candles[0]["close"]) / float(candles[-1]["open"]) - 1 if candles else 0.0


name, market = ask("GET", "session")["portfolio"], ask("GET", "market")
returns = {symbol: last_days_return(symbol) for symbol in {*market["symbols"], *market["panel"]}}
best = max(market["symbols"], key=returns.get)
targets = {"weights": {best: {"weight": 0.5, "trail": 0.05}}, "reason": f"{returns[best]:+.1%} in a day"}
print(ask("PUT", f"portfolios/{name}/targets", json=targets))
if market["next_round_at"]:
    print(ask("PUT", f"portfolios/{name}/forecast", json={"scores": returns}))
