"""The process is killed or told to stop, and several start at once."""

import signal

from tests.faults.shop import TRUTH


def test_killed_at_each_step(shop):
    repeats = 0
    for run in shop.at_each_step():
        run.process.kill()
        assert run.finish() == (-signal.SIGKILL, "", "")
        repeats += shop.recovers() - 1
    assert repeats <= 1  # Only between sending and recording.


def test_told_to_stop_at_each_step(shop):
    for run in shop.at_each_step(first_run=False, only="before"):
        run.process.terminate()
        ending = run.finish()
        assert (ending.code, ending.stderr.split(".")[0]) == (130, "Interrupted")
        shop.recovers()


def test_killed_while_the_channel_holds_its_alert(shop):
    shop.start_afresh()
    run = shop.start()
    shop.web.replies["/hook"] = [lambda: run.process.kill() or (500, "", {})]
    assert run.finish().code == -signal.SIGKILL
    assert shop.recovers() == 2


def test_eight_first_runs_in_step_create_the_history_once(shop, warehouse):
    runs = shop.first_runs_in_step(8)
    assert [shop.judge(run.finish()) for run in runs] == ["unharmed"] * 8
    history = f"{shop.history}.tablehealth_history"
    results = f"select count(distinct run_id), count(*) from {history} where kind = 'result'"
    assert warehouse.sql(results) == [(8, 8 * len(TRUTH))]
    assert warehouse.sql(f"select count(*) from {history} where kind = 'alert'") == [(1,)]
    assert shop.recovers() == 1
