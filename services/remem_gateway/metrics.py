"""The gateway's own metrics."""

from prometheus_client import Counter, Gauge, Histogram

REQUESTS = Counter("remem_http_requests", "Requests answered by the gateway", ["status"])
REQUEST_SECONDS = Histogram(
    "remem_http_request_seconds",
    "Time until the gateway began its answer",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)
SERVICE_UP = Gauge("remem_service_up", "Whether the service answered the gateway's last check", ["service"])
NOTIFICATIONS = Counter("remem_notifications", "Notifications by what became of them", ["channel", "result"])
UNDECIDED = Gauge("remem_symbol_undecided", "Whether the symbol lacks a timely decision", ["symbol"])
