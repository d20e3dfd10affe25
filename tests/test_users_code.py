"""Each call uses the values that a user's function reads then, and its result keeps them."""

import pickle
import random
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import estimax as ex
from estimax.batch.tiling import _kernel
from estimax.numerics.frozen import frozen, like
from estimax.study.jobs import prepare
from estimax.study.ledger import Span
from estimax.study.route import Task
from estimax.study.units import run_unit

Y = np.array([4.0, 5.0, 6.0])
KNOWN = {"fixed": {"sigma": 1}}
now = types.SimpleNamespace()


@pytest.fixture(autouse=True)
def _first_values():
    vars(now).update(tau=2.0, power=2, table=np.array([2.0, 1.0]), scalar=np.array(2.0))


def prior(mu):
    return -0.5 * (mu / now.tau) ** 2


def shifted(y, mu, offset=0.0):
    return jax.scipy.stats.norm.logpdf(y, mu + offset + now.tau)


def draw_shifted(key, mu, offset=0.0):
    return mu + offset + now.tau + jax.random.normal(key)


def shrunk_mean(y, tau):
    return np.sum(y) / (len(y) + tau**-2)


@jax.jit
def jitted(x):
    return x * now.table.prod() * jnp.sum(x * 0 + now.table / now.table.sum())


def loop_body(_, x):
    return (x * now.scalar).astype(x.dtype)


@jax.custom_jvp
def with_rule(x):
    return (now.table[0] * x**3).astype(x.dtype)


@with_rule.defjvp
def _(primals, tangents):
    slope = (now.table[:1] * 3 * primals[0] ** 2).sum()
    return with_rule(*primals), slope.astype(primals[0].dtype) * tangents[0]


READERS = {
    "attribute": lambda x: now.tau * x**3,
    "array": lambda x: jnp.sum(jnp.asarray(now.table[:1]) * x**3),
    "array of no axes": lambda x: x**3 * now.scalar,
    "jitted helper": lambda x: jitted(x) * x**2,
    "loop": lambda x: jax.lax.fori_loop(0, 1, loop_body, x**3),
    "derivative rule": with_rule,
}


def change_to(value):
    now.tau, now.table[0], now.scalar[()] = value, value, value


@pytest.mark.parametrize("function", READERS.values(), ids=READERS)
@settings(max_examples=4)
@given(st.floats(0.5, 9), st.floats(10, 99))
@pytest.mark.exhaustive
def test_any_change_is_seen_by_a_new_call_alone(function, first, second):
    check_reader(function, first, second)


@pytest.mark.parametrize("function", READERS.values(), ids=READERS)
def test_a_change_is_seen_by_a_new_call_alone(function):
    check_reader(function, 3.0, 5.0)


def check_reader(function, first, second):
    change_to(first)
    earlier, same = (frozen(function, "f").pinned(like(())) for _ in range(2))
    change_to(second)
    later = frozen(function, "f").pinned(like(()))
    change_to(100.0)
    assert earlier == same != later
    with jax.enable_x64():
        for found, factor in [(earlier, first), (later, second)]:
            x, slope = jnp.asarray(2.0), jax.jacfwd(found)
            values = found(x), slope(x), jax.jacfwd(slope)(x), found(x.astype("float32"))
            assert_allclose(values, factor * np.array([8, 12, 12, 8]), 1e-6)


def test_a_map_uses_the_prior_of_its_own_call():
    fits = {}
    for now.tau in (0.01, 100.0):
        fits[now.tau] = ex.fit_map(ex.Normal, Y, {"mu": prior}, **KNOWN)
    kernels = _kernel.cache_info().misses
    ex.fit_map(ex.Normal, Y + 1, {"mu": prior}, **KNOWN)
    assert _kernel.cache_info().misses == kernels
    for tau, fit in fits.items():
        assert_allclose(fit.params["mu"], shrunk_mean(Y, tau))
    assert_allclose(fits[0.01].cov[0, 0], 1 / (3 + 0.01**-2))


@pytest.mark.exhaustive
def test_a_posterior_keeps_the_prior_of_its_own_call():
    posteriors = {}
    for now.tau in (0.01, 100.0):
        posteriors[now.tau] = ex.posterior(ex.Normal, Y, {"mu": prior}, **KNOWN)
    now.tau = 1.0
    for tau, post in posteriors.items():
        assert_allclose(post.mean()["mu"], shrunk_mean(Y, tau), 1e-7)
    for post in (posteriors[0.01], pickle.loads(pickle.dumps(posteriors[0.01]))):
        assert_allclose(post.mode()["mu"], shrunk_mean(Y, 0.01))
        assert_allclose(post.update([7.0]).mean()["mu"], shrunk_mean([*Y, 7], 0.01), 1e-7)


@pytest.mark.exhaustive
def test_the_pure_functions_read_afresh(x64):
    model = ex.CustomModel(shifted, {"mu": "real"}, start={"mu": 0})
    for now.tau in (0.5, 3.0):
        found = ex.pure.fit_map(ex.Normal, Y, lambda p: prior(p["mu"]), **KNOWN)
        assert_allclose(found.params["mu"], shrunk_mean(Y, now.tau))
        assert_allclose(ex.pure.fit_mle(model, Y).params["mu"], 5 - now.tau)

    def estimate(tau, y):
        closure = {"mu": lambda mu: -0.5 * (mu / tau) ** 2}
        return ex.pure.fit_map(ex.Normal, y, closure, **KNOWN).params["mu"]

    taus = np.array([0.5, 3.0])
    assert_allclose(jax.vmap(estimate)(taus, np.array([Y, Y])), shrunk_mean(Y, taus))


@pytest.mark.exhaustive
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_fit_keeps_the_model_of_its_own_call(dtype):
    model = ex.CustomModel(shifted, {"mu": "real"}, sample=draw_shifted, start={"mu": 0})
    fit = ex.fit_mle(model, Y, dtype=dtype)
    now.tau = 50.0
    assert_allclose(ex.fit_mle(model, Y, dtype=dtype).params["mu"], -45, 1e-5)
    assert_allclose(fit.interval()["mu"], stats.norm.interval(0.95, 3, 3**-0.5), 1e-5)
    assert_allclose(fit.distribution.log_prob(4.0), stats.norm.logpdf(4, 5), 1e-5)
    assert_allclose(fit.distribution.sample(0, 4000).mean(), 5, atol=0.06)
    assert_allclose(fit.predict(offset=[1.0]).log_prob(4.0), stats.norm.logpdf(4, 6), 1e-5)


@pytest.mark.exhaustive
def test_a_start_and_a_survival_function_are_kept_for_an_update():
    model = ex.CustomModel(
        lambda y, rate: jnp.log(rate * now.tau) - rate * now.tau * y,
        {"rate": "positive"},
        log_survival=lambda y, rate: -rate * now.tau * y,
        start=lambda y: {"rate": 1 / (now.tau * y.mean())},
    )
    post = ex.posterior(model, Y, ex.Gamma(1, 1))
    now.tau = 50.0
    later = post.update([1.0, 2.0], censored=[0, 1])
    assert_allclose(later.mean()["rate"], (1 + 4) / (1 + 2 * 18), 1e-6)


def test_a_key_in_a_closure_is_kept_through_pickling(x64):
    now.key = jax.random.key(1)
    stored = pickle.dumps(frozen(with_noise, "f").pinned(like(())))
    now.key = jax.random.key(2)
    assert pickle.loads(stored)(jnp.zeros(())) == jax.random.uniform(jax.random.key(1))


def with_noise(x):
    return x + jax.random.uniform(now.key)


def powered(x):
    return x**now.power


def test_steps_that_cannot_be_restored_are_refused():
    stored = pickle.dumps(frozen(powered, "The prior").pinned(like(())))
    now.power = 4
    with jax.enable_x64(), pytest.raises(RuntimeError, match="The prior no longer computes"):
        pickle.loads(stored)(jnp.asarray(2.0))


def stray_draws():
    rng = np.random.default_rng(0)
    return {
        "np.random": lambda: np.random.normal(),
        "random": random.random,
        "a Generator": lambda: rng.normal(size=3).sum(),
        "a new Generator": lambda: np.random.default_rng().normal(),
        "a rare event": lambda: float(np.random.random() < 0.1),
    }


@pytest.mark.parametrize("draw", stray_draws().values(), ids=stray_draws())
def test_randomness_that_is_not_from_the_key_is_refused(draw):
    def generator(key, n, mu):
        return mu + jax.random.normal(key, (n,)) + draw()

    def study(generator, estimator):
        data = {"generator": generator, "n": 5, "mu": 0}
        return {"replications": 10, "data": data, "methods": {"mean": estimator}}

    def noisy(y, mu):
        return shifted(y, mu) + draw()

    with pytest.raises(ValueError, match=r"The generator gives other numbers.*jax.random"):
        ex.run_study(study(generator, lambda x: {"mu": x.mean()}))
    with pytest.raises(ValueError, match="The estimator gives other numbers"):
        ex.run_study(study(lambda key, n, mu: jnp.ones(n), lambda x: {"mu": x.mean() + draw()}))
    with pytest.raises(ValueError, match="The prior gives other numbers"):
        ex.fit_map(ex.Normal, Y, {"mu": lambda mu: mu * draw()})
    for fit_mle in (ex.fit_mle, ex.pure.fit_mle):
        with pytest.raises(ValueError, match="noisy's log_density gives other numbers"):
            fit_mle(ex.CustomModel(noisy, {"mu": "real"}), Y)


def test_a_rare_event_from_a_generator_in_a_closure_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="gives other numbers"):
        frozen(lambda x: x + float(rng.random() < 0.05), "f").pinned(like(()))


def test_numbers_from_a_seed_of_its_own_are_constants(x64):
    function = frozen(lambda x: x + np.random.default_rng(1).normal(size=2), "f")
    assert_array_equal(function(jnp.zeros(())), np.random.default_rng(1).normal(size=2))


@pytest.mark.exhaustive
def test_a_sampler_is_refused_only_when_it_is_needed():
    rng = np.random.default_rng(0)
    model = ex.CustomModel(shifted, {"mu": "real"}, sample=lambda key, mu: mu + rng.normal())
    fit = ex.fit_mle(model, Y)
    assert_allclose(fit.params["mu"], 3)
    with pytest.raises(ValueError, match="sample gives other numbers"):
        fit.interval("bootstrap", parametric=True)
    with pytest.raises(ValueError, match="function gives other numbers"):
        fit.derive(lambda p: p["mu"] + rng.normal(), "wald")


def repeated(key, n, mu):
    return jnp.full(n, jitted(mu))


@pytest.mark.exhaustive
def test_a_study_and_its_pickled_units_use_the_values_of_its_call():
    data = {"generator": repeated, "n": 3, "mu": 1}
    study = ex.Study(replications=4, data=data, methods={"mean": mean})
    for value in (2.0, 7.0):
        change_to(value)
        assert_allclose(ex.run_study(study).sample["estimate"], value)
    change_to(4.0)
    (job,) = prepare(study)
    unit = pickle.dumps([Task(job, Span(job.fingerprint, 0, 4), 4)])
    change_to(9.0)
    with jax.enable_x64():
        (piece,) = run_unit(pickle.loads(unit), jax.devices()[0])
    assert_allclose(piece.outcomes[1], 4)


def mean(x):
    return {"mu": x.mean()}
