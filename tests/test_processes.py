"""Ctrl-C, and forked children."""

import os
import signal
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.exhaustive, pytest.mark.skipif(not hasattr(os, "fork"), reason="POSIX")]

LONG_BOOTSTRAP = """
import signal
import numpy as np
import estimax as ex
from estimax.batch import slabs

signal.signal(signal.SIGINT, signal.default_int_handler)
run_slab = slabs.SlabKernel._run_slab

def announced(*arguments):
    run_slab(*arguments)
    print("running", flush=True)

slabs.SlabKernel._run_slab = announced
fit = ex.fit_mle(ex.Exponential, np.arange(1.0, 50_000))
try:
    fit.interval("bootstrap", resamples=10_000_000)
except KeyboardInterrupt:
    print(ex.fit_mle(ex.Exponential, [4.0]).params["rate"])
"""

FORKED = """
import multiprocessing
import estimax as ex

CALLS = [
    lambda: ex.fit_mle(ex.Poisson, [1, 3]).params["rate"],
    lambda: fit.interval(),
    lambda: ex.pure.fit_mle(ex.Poisson, [1, 3]),
    lambda: ex.Normal(0, 1).cdf(1),
    lambda: ex.run_study({"replications": 5, "methods": {"m": {}},
                          "data": {"family": "poisson", "rate": 1, "n": 3}}),
]

def attempt(number):
    try:
        return str(CALLS[number]())
    except RuntimeError as error:
        return str(error)

def in_child(numbers):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(*pool.map_async(attempt, numbers).get(120), sep="\\n")

in_child([0])
fit = ex.fit_mle(ex.Poisson, [1, 3])
in_child(range(len(CALLS)))
"""


def test_ctrl_c_stops_a_bootstrap_that_would_take_hours():
    command = [sys.executable, "-c", LONG_BOOTSTRAP]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert "running" in child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert "0.25" in child.communicate(timeout=120)[0]
        finally:
            child.kill()
    assert child.returncode == 0


def test_a_forked_child_works_or_names_the_remedy():
    done = subprocess.run(
        [sys.executable, "-c", FORKED], capture_output=True, text=True, check=True
    )
    before_use, *after_use = done.stdout.splitlines()
    assert before_use == "2.0"
    assert len(after_use) == 5
    assert all('get_context("spawn")' in line for line in after_use)
