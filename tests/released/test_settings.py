"""Settings files written for the releases."""

import pytest


@pytest.mark.parametrize("name", ["defaults", "changed"])
def test_a_released_settings_file_loads_with_the_same_values(user, release, name):
    assert release.changes(release.read(f"{name}.json"), user.settings(name)) == []


@pytest.mark.release("release-1")
def test_released_names_in_the_environment_win_over_the_file(user):
    environment = {"market.symbols": "BTCUSDT,ETHUSDT", "risk.stop_loss": 0.07}
    loaded = user.settings("changed", environment)
    assert loaded["market"]["symbols"] == ["BTCUSDT", "ETHUSDT"]
    assert loaded["risk"]["stop_loss"] == 0.07
