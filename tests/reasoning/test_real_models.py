"""A real embedder. It is downloaded (90 MB), so it needs REMEM_TEST_DOWNLOADS=1, which CI sets."""

import os
import re

import pytest

from remem.contracts.memory import Note, Search
from remem.files import read_headlines
from remem.home import Home
from tests.support.memory_bot import embedded_by, memory_on

pytestmark = pytest.mark.slow

QUERIES = {
    "burglars robbed digital wallets": "hack|stole|steal|theft|thie",
    "the American central bank's monetary policy": r"\bfed\b|powell|fomc",
    "politicians debate a law on dollar-pegged tokens": "stablecoin",
    "a fraudster is sent to jail": "sentenc|prison",
    "one company takes over a rival": "acqui|merge|buys",
}
"""Each with words, none of them in the query, that mark a relevant headline."""


def stems(text):
    return {word.removesuffix("s") for word in re.findall(r"\w{4,}", text.lower())}


@pytest.mark.skipif(not os.environ.get("REMEM_TEST_DOWNLOADS"), reason="REMEM_TEST_DOWNLOADS is not set")
async def test_real_embeddings_find_headlines_by_their_meaning(tmp_path, market_data, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    titles = [each.title for each in read_headlines(market_data / "news/headlines_2025.csv.gz")[:600]]
    hits, by_meaning = {}, {}
    for provider, name in (("local", "Xenova/all-MiniLM-L6-v2@384"), ("hashing", "hashing@256")):
        async with memory_on(Home(tmp_path), {"embedding.provider": provider}) as memory:
            await memory.add_notes([Note(kind="headline", layer="short", text=title) for title in titles])
            await embedded_by(memory, name)
            found = {query: await memory.search(Search(text=query, limit=3)) for query in QUERIES}
        relevant = [
            (query, each.text)
            for query, best in found.items()
            for each in best.items
            if re.search(QUERIES[query], each.text, re.I)
        ]
        hits[provider] = len(dict(relevant))
        by_meaning[provider] = [text for query, text in relevant if not stems(query) & stems(text)]
    print(hits, by_meaning)
    assert len(by_meaning["local"]) > len(by_meaning["hashing"])
