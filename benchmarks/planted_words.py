"""Can a language model's words, and nothing else, give the network skill and move `hybrid`?

Each market has 20 coins and 180 days of hourly bars after 30 of history. In each round a coin drifts up or
down, and only two words in the stand-in's reason say which. The reasons are embedded by hashing, unless
--embedder names another. Fees are the default ones.
Run: python -m benchmarks.planted_words [MARKET...] [--seed N] [--embedder local]
"""

import argparse

from tests.support.planted_words import planted_words, with_and_without_the_embedding

DRIFTS = {"none": 0.0, "weak": 0.15, "strong": 1.0}
"""Over a round, in a coin's own deviations."""
COINS, DAYS = 20, 180


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("markets", nargs="*", default=list(DRIFTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--embedder", default="hashing")
    given = parser.parse_args()
    print("| Market | Embedding | Model | Network | Verdict | Break-even, bp | Fills | Net return |")
    for name in given.markets:
        plan, market = planted_words(
            DRIFTS[name], count=COINS, days=DAYS, seed=given.seed, embedder=given.embedder
        )
        both = with_and_without_the_embedding(plan, market)
        for embedding, summary in zip(("shown", "hidden"), both, strict=True):
            model, network = summary["skill"]["gossip"], summary["skill"]["network"]
            print(
                f"| {name} | {embedding} | {model['score']:+.3f} | {network['score']:+.3f} "
                f"| {network['verdict']} | {network['break_even_fee_bps']} "
                f"| {summary['fills']:,} | {summary['net_return']:+.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
