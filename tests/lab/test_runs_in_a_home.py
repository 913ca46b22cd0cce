"""`verify`, `backup` and `restore` cover stored runs, even in a home where no bot has run."""

import pytest

from remem.errors import UserError
from remem.home import Home
from remem_cli.home.backups import back_up, restore
from tests.support.homes import empty, truncate, verify_home, zero_a_page

pytestmark = pytest.mark.slow


@pytest.fixture
def home(workspace):
    workspace.run(f"backtest --data {workspace.data} --strategy momentum.py")
    return Home(workspace.runs.parent)


def test_each_damaged_file_of_a_run_is_named_and_never_backed_up(home, tmp_path):
    files = sorted(home.runs.glob("1/*"))
    assert [path.name for path in files] == [
        "curves.npz",
        "fills.csv",
        "round-trips.csv",
        "run.json",
        "strategy.py",
    ]
    for path in files:
        content = path.read_bytes()
        for damage in (empty, truncate, zero_a_page):
            damage(path)
            (fault,) = verify_home(home)[0]
            assert fault.startswith(f"{path} is damaged")
            with pytest.raises(UserError, match="Nothing was saved"):
                back_up(home, tmp_path / "bot.tar.gz")
            path.write_bytes(content)
    assert verify_home(home)[0] == []


def test_runs_come_back_from_a_backup_and_never_among_other_runs(home, workspace, tmp_path):
    back_up(home, out := tmp_path / "bot.tar.gz")
    restore(out, Home(tmp_path / "new"))
    assert workspace.json("runs show 1 --home new") == workspace.json("runs show 1")
    with pytest.raises(UserError, match="holds stored runs"):
        restore(out, home)


def test_a_homes_own_strategies_come_back_and_its_runs_stay_private(home, tmp_path):
    names = ["my idea.py", "wary.jinja", "agent.safetensors", "strategies/helpers/levels.py"]
    for name in names:
        (home.root / name).parent.mkdir(parents=True, exist_ok=True)
        (home.root / name).write_text(name)
    back_up(home, out := tmp_path / "bot.tar.gz")
    restore(out, new := Home(tmp_path / "new"))
    assert [(new.root / name).read_text() for name in names] == names
    assert (new.runs / "1").stat().st_mode & 0o777 == 0o700
