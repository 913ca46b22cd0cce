"""Child processes."""

import operator
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil
import pytest

from remem.child import Child, ChildEnded, ChildTimedOut
from remem.errors import UserError
from remem_lab.research.evaluation.workers import open_workers
from tests.support.children import Tally, count_to, fork_and_exit, hoard, killed

WITH_A_CHILD = """
import operator, os, time
from remem.child import Child
child = Child(operator.call)
try:
    print(child.ask(os.getpid), flush=True)
    {}
except KeyboardInterrupt:
    print(child.ask(abs, -7))
"""


def wait_for_end(pid):
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.02)


def script_in(folder, code):
    (folder / "script.py").write_text(code)
    return subprocess.Popen(
        [sys.executable, "script.py"], cwd=folder, stdout=subprocess.PIPE, text=True, start_new_session=True
    )


def test_a_child_keeps_its_state_and_goes_on_after_an_error():
    with closing(Child(Tally())) as child:
        assert child.ask(2) == 2
        with pytest.raises(TypeError, match=r"self\.total \+= number"):
            child.ask("three")
        assert child.ask(3) == 5


async def test_progress_arrives_before_the_answer_and_printing_garbles_neither(capfd):
    steps = []
    with closing(Child(count_to)) as child:
        assert await child.ask_async(2, report=lambda *step: steps.append(step)) == 2
    assert steps == [("Counting", 1, 2), ("Counting", 2, 2)]
    assert capfd.readouterr() == ("", "noise\nnoise\n")


@pytest.mark.parametrize(
    ("call", "limits", "error", "message"),
    [
        ((time.sleep, 60), {"seconds": 0.1}, ChildTimedOut, "more than 0.1 s"),
        ((hoard, 150), {"memory_bytes": 100 * 10**6}, ChildEnded, "more than 100 MB"),
        ((killed,), {}, ChildEnded, "signal 9"),
        ((sys.exit, 4), {}, ChildEnded, "exit code 4"),
    ],
)
def test_a_child_that_dies_or_passes_a_limit_says_how_and_stays_ended(call, limits, error, message):
    with closing(Child(operator.call)) as child:
        pid = child.ask(os.getpid)
        with pytest.raises(error, match=message):
            child.ask(*call, **limits)
        with pytest.raises(ChildEnded):
            child.ask(abs, 1)
    assert not psutil.pid_exists(pid)


@pytest.mark.timeout(30)
def test_a_child_that_dies_takes_the_processes_that_it_started_with_it(tmp_path):
    with closing(Child(fork_and_exit)) as child, pytest.raises(ChildEnded, match="exit code 3"):
        child.ask(tmp_path / "pid")
    wait_for_end(int((tmp_path / "pid").read_text()))


@pytest.mark.timeout(30)
def test_a_hung_child_ends_when_its_parent_is_killed(tmp_path):
    hang = "child.ask(exec, f'import os, time; os.kill({os.getpid()}, 9); time.sleep(60)')"
    with script_in(tmp_path, WITH_A_CHILD.format(hang)) as parent:
        wait_for_end(int(parent.stdout.readline()))
    assert parent.returncode == -signal.SIGKILL


def test_ctrl_c_reaches_only_the_parent(tmp_path):
    with script_in(tmp_path, WITH_A_CHILD.format("time.sleep(60)")) as parent:
        parent.stdout.readline()
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.read() == "7\n"


def test_an_unguarded_script_runs_once_and_its_folder_hides_no_module_from_the_child(tmp_path):
    (tmp_path / "colorsys.py").write_text("ONE_THIRD = 'mine'")
    ask = "print(child.ask(eval, '__import__(\"colorsys\").ONE_THIRD'))"
    with script_in(tmp_path, WITH_A_CHILD.format(ask)) as parent:
        assert parent.stdout.read().split()[1:] == [str(1 / 3)]


def test_workers_answer_each_job_and_a_dead_one_is_named():
    with open_workers(2) as workers:
        assert list(workers.map(abs, range(0, -5, -1))) == [0, 1, 2, 3, 4]
    with pytest.raises(UserError, match=r"worker died \(signal 9"), open_workers(2) as workers:
        workers.submit(time.sleep, 600)
        workers.submit(killed).result()
