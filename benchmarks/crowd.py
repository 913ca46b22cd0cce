"""Fills a running bot up to 100 portfolios, all entered over REST, and times its overview at the end.

Beside the eight default ones, 40 are run by models on a stand-in, which set every weight and exit at each
turn. 40 are run by agents, each of which sends new targets for all coins every 20 seconds. 12 are built in.
"""

import shutil
import threading
from contextlib import contextmanager
from itertools import cycle

import httpx2
import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.dashboard_speed import measure
from tests.support.servers import LanguageModel, position, served

MODELS, AGENTS, BUILT_IN = 40, 40, 12
AGENTS_PAUSE_S = 20
RANDOM = np.random.default_rng(0)


def random_weights(names):
    return dict(zip(names, (RANDOM.random(len(names)) / len(names)).round(4).tolist(), strict=True))


def send_targets(api, tokens, symbols, done):
    with httpx2.Client(base_url=f"{api.url}/api/v1/", trust_env=False, timeout=60) as http:
        for name, token in cycle(tokens.items()):
            if done.wait(AGENTS_PAUSE_S / len(tokens)):
                return
            headers, body = {"authorization": f"Bearer {token}"}, {"weights": random_weights(symbols)}
            http.put(f"portfolios/{name}/targets", json=body, headers=headers).raise_for_status()


@contextmanager
def crowd_on(api):
    def enter(name, strategy, **table):
        return api.post("portfolios", json={"name": name, "strategy": strategy, **table})["token"]

    model, done = LanguageModel(), threading.Event()
    model.turn = lambda _, assets: {
        "positions": {name: position(each) for name, each in random_weights(assets).items()}
    }
    with served(model.app) as url:
        for name in (f"model{number}" for number in range(MODELS)):
            api.post("models", json={"name": name, "provider": "openai", "base_url": url, "model": name})
            enter(name, "model", llm=name, params={"instructions": f"Trade as {name} would."})
        for number, strategy in zip(range(BUILT_IN), cycle(("sma", "trend", "constant", "hold"))):
            enter(f"{strategy}{number}", strategy)
        tokens = {f"agent{number}": enter(f"agent{number}", "external") for number in range(AGENTS)}
        agents = threading.Thread(target=send_targets, args=(api, tokens, api.get("status")["symbols"], done))
        agents.start()
        try:
            yield
            standings = api.get("performance", points=2)["standings"]
            print(
                f"  {len(model.chats)} turns, and {sum(each['fills'] for each in standings):,} fills",
                flush=True,
            )
            with sync_playwright() as playwright:
                chromium = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=["--disable-gpu"]
                )
                measure(chromium, api)
        finally:
            done.set()
            agents.join()
