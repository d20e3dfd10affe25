"""One process, several devices, shards and Dask all give the same summary."""

import os
import signal

import psutil
import pytest
from distributed import Client, LocalCluster
from studies import COINS, assert_same_summary, coins, start
from typer.testing import CliRunner

import estimax as ex
from estimax.cli.app import app
from estimax.study import cluster
from estimax.study.api import run_shard

REPLICATIONS = 20_000_000


@pytest.fixture(scope="module")
def expected():
    return ex.run_study(coins(replications=REPLICATIONS))


def test_several_devices(tmp_path, kernel_cache, expected):
    (config := tmp_path / "study.toml").write_text(COINS.format(replications=REPLICATIONS))
    arguments = ("-m", "estimax", "run", config, "--out", tmp_path, "--no-report")
    _, message = start(kernel_cache, *arguments, JAX_NUM_CPU_DEVICES="3").communicate()
    assert "Ran on cpu:0, cpu:1, cpu:2" in message
    assert_same_summary(ex.load_results(tmp_path), expected)


def test_an_absent_device_is_refused():
    with pytest.raises(ValueError, match=r"device 'cpu:99' is not available\. JAX sees"):
        ex.run_study(coins(), device="cpu:99")


@pytest.mark.parametrize("target", [None, 0.001])
def test_shards_share_the_work_without_overlap(tmp_path, computed, target):
    study = coins(replications=REPLICATIONS, target_mcse=target)
    whole, everything = ex.run_study(study), sorted(computed)
    computed.clear()
    for index in (2, 0):
        run_shard(study, tmp_path, index, 3)
    assert "100%" not in CliRunner().invoke(app, ["status", str(tmp_path)]).output
    run_shard(study, tmp_path, 1, 3)
    assert "4 of 4 cells finished" in CliRunner().invoke(app, ["status", str(tmp_path)]).output
    assert_same_summary(ex.run_study(study, tmp_path, report=False), whole)
    assert sum(s.stop - s.start for s in computed) == sum(s.stop - s.start for s in everything)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    settings |= {"local_directory": str(tmp_path_factory.mktemp("dask"))}
    with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as local, Client(local) as own:
        yield own


def test_the_cluster_listens_on_loopback_alone(client):
    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    sockets = [socket for process in processes for socket in process.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_users_code_travels_to_the_workers(client):
    study = coins(data={"n": 5}, methods={"own": lambda x: {"p": x[0]}})
    assert_same_summary(ex.run_study(study, client=client.scheduler.address), ex.run_study(study))


def test_workers_of_another_version_are_refused(client, monkeypatch):
    monkeypatch.setattr(cluster, "current_versions", lambda: {"estimax": "0.0.1", "jax": "0"})
    with pytest.raises(ValueError, match=r"a Dask worker has estimax .* this process has 0\.0\.1"):
        ex.run_study(coins(), client=client)


def test_a_killed_worker_changes_nothing(client, expected):
    victims = [next(iter(client.run(os.getpid).values()))]

    def kill_once(done, total):
        if 0 < done < total and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    results = ex.run_study(coins(replications=REPLICATIONS), client=client, progress=kill_once)
    assert not victims
    assert_same_summary(results, expected)
