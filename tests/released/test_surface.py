"""Every name that a release offered is still offered. New ones may be added."""


def test_the_help_lists_every_released_command_and_flag(user, release):
    offered = user.flags(release.read("surface.json")["commands"])
    assert release.withdrawn("commands", offered) == {}


def test_the_schema_has_every_released_route_parameter_and_key(opened_home, release):
    assert release.withdrawn("routes", opened_home["routes"]) == {}


def test_status_searches_and_errors_give_every_released_key(opened_home, release):
    assert release.withdrawn_keys("answers", opened_home["answers"]) == {}


def test_a_running_bot_answers_its_probes(opened_home):
    assert opened_home["probes"] == {"/healthz": 200, "/readyz": 200}


def test_a_pause_with_the_token_from_the_home_is_obeyed(traded_on):
    assert traded_on["paused"]["paused"] is True


def test_the_stream_sends_every_released_kind_and_key(traded_on, release):
    assert release.withdrawn_keys("stream", traded_on["stream"]) == {}


def test_the_webhook_gets_every_released_key(traded_on, release):
    assert release.withdrawn_keys("webhook", traded_on["webhook"]) == {}


def test_a_trading_bot_has_every_metric_and_label_of_the_released_dashboards_and_alerts(traded_on, release):
    assert release.withdrawn("metrics", traded_on["metrics"]) == {}
