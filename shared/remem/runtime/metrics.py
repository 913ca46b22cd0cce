"""The metrics that every service has. Each service defines its own beside them."""

from prometheus_client import Counter, Gauge, Histogram

MESSAGES = Counter("remem_messages", "Messages handled", ["service", "topic"])
SET_ASIDE = Counter("remem_set_aside", "Messages that could not be handled", ["service"])
ERRORS = Counter(
    "remem_errors", "Failures of a service, or of its calls to a model or the exchange", ["service"]
)
LAG = Gauge("remem_lag_seconds", "Wall time from the last batch's publication to its commit", ["service"])
DEGRADED = Gauge("remem_degraded", "How many things the service is doing without", ["service"])
BATCH_SECONDS = Histogram(
    "remem_tick_seconds",
    "Time spent handling one batch of bars",
    ["service"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30),
)
