"""Settings files written for the release."""

import pytest


@pytest.mark.parametrize("name", ["defaults", "changed"])
def test_a_released_settings_file_loads_with_the_same_values(user, release, name):
    loaded = user.json("config", "--config", release.folder / f"{name}.toml")
    assert release.changes(release.read(f"{name}.json"), loaded) == []


def test_released_names_in_the_environment_win_over_the_file(user, release):
    environment = {"market.symbols": "BTCUSDT,ETHUSDT", "risk.stop_loss": 0.07}
    loaded = user.json("config", "--config", release.folder / "changed.toml", settings=environment)
    assert loaded["market"]["symbols"] == ["BTCUSDT", "ETHUSDT"]
    assert loaded["risk"]["stop_loss"] == 0.07
