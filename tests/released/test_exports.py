"""Exports of memories and debates."""

import gzip

import pytest


@pytest.mark.parametrize("name", ["memory", "debates"])
def test_a_restored_home_exports_every_released_key_and_value(opened_home, release, name):
    assert release.changes(release.read(f"{name}.jsonl.gz"), opened_home[f"{name} export"]) == []


def test_a_released_export_brings_its_memories_into_a_new_home_once(new_bot, release, tmp_path):
    def known():
        return {
            (each["kind"], each["time"], each["text"], *each["symbols"]) for each in new_bot.all("memories")
        }

    export = tmp_path / "memory.jsonl"
    export.write_bytes(gzip.decompress((release.folder / "memory.jsonl.gz").read_bytes()))
    now = new_bot.get("status")["market_time"]
    exported = [  # a slow episode is listed only once its week has ended
        each
        for each in release.read("home.json.gz")["memories"]
        if each.get("timescale") != "slow" or each["known_at"] <= now
    ]
    wanted = {(each["kind"], each["time"], each["text"], *each["symbols"]) for each in exported}
    assert {kind for kind, *_ in wanted - known()} >= {"episode", "note"}
    new_bot.remem("memory", "import", export)
    assert wanted - known() == set()
    assert new_bot.post("memories/import", content=export.read_bytes())["added"] == 0
