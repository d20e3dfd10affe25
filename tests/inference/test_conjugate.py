"""Every conjugate pair: against dense integration, the ascent and the numerical route."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from pairs import ALPHA, CASES, COUNTS, SCALAR_CASES
from scipy import stats

import estimax as ex
from estimax.inference.conjugate import PAIRS
from estimax.inference.prior_parsing import parse_prior
from estimax.intervals.credible import equal_tailed

pytestmark = pytest.mark.usefixtures("x64")
OPTIMIZERS = {"newton": None, "adam": optax.adam(0.1), "lbfgs": optax.lbfgs()}


def only(quick, *choices):
    """Every combination, of which those not listed in `quick` are exhaustive."""
    combinations = [()]
    for choice in choices:
        combinations = [(*start, option) for start in combinations for option in choice]
    slow = pytest.mark.exhaustive
    return [pytest.param(*x, marks=() if x in quick else slow) for x in combinations]


def in_variant(variant, function, *arguments):
    """Call `function` under a chex variant: "with_jit" or "without_jit"."""

    class Holder(chex.TestCase):
        @chex.variants(**{variant: True})
        def test_it(self):
            return self.variant(function)(*arguments)

    (name,) = (name for name in vars(Holder) if name.startswith("test_it"))
    return getattr(Holder(), name)()


VARIANTS = ["with_jit", "without_jit"]


def belief_of(case, data=None, prior=None, **options):
    data = jnp.array(case.data, float) if data is None else data
    return ex.pure.posterior(case.family, data, prior or case.prior, **case.keywords, **options)


def test_every_pair_of_a_family_has_a_case():
    covered = {(case.family, type(case.prior)) for case in CASES.values()}
    assert covered <= {(pair.family, pair.prior) for pair in PAIRS}
    assert {(p.family, p.prior) for p in PAIRS if p.free[0] != "coef"} == covered


@pytest.mark.parametrize("name", SCALAR_CASES)
def test_evidence_moments_and_predictive_match_dense_integration(name):
    case = CASES[name]
    dense, belief = case.dense(), belief_of(case)
    assert belief.method == "conjugate"
    assert belief.log_evidence == pytest.approx(dense.log_evidence, abs=2e-5)
    fixed = {key: jnp.array(x) for key, x in case.options.get("fixed", {}).items()}

    @jax.jit
    def summary(belief):
        predictive = belief.pair.predictive(belief.term.distribution, fixed)
        return belief.mean(), belief.std(), predictive.log_prob(jnp.array(case.data), **case.known)

    mean, std, log_probs = summary(belief)
    for key in case.edges:
        np.testing.assert_allclose([mean[key], std[key]], [dense.mean(key), dense.std(key)], 3e-5)
    expected = [dense.expect(lambda *p, x=x: np.exp(case.log_prob(x, *p))) for x in case.data[:2]]
    np.testing.assert_allclose(log_probs[:2], np.log(expected), 0, 2e-5)


def test_the_dirichlet_adds_the_counts_to_alpha():
    labels, counts = belief_of(CASES["categorical"]), belief_of(CASES["multinomial"])
    np.testing.assert_array_equal(labels.term.distribution.alpha, ALPHA + np.array([1, 1, 3]))
    np.testing.assert_array_equal(counts.term.distribution.alpha, ALPHA + np.sum(COUNTS, 0))
    before = ALPHA + np.cumsum([[0, 0, 0], *COUNTS[:-1]], 0)
    assert counts.log_evidence == pytest.approx(
        stats.dirichlet_multinomial.logpmf(COUNTS, before, 3).sum()
    )
    orderings = 5 * 4
    together = stats.dirichlet_multinomial.logpmf([1, 1, 3], ALPHA, 5)
    assert labels.log_evidence == pytest.approx(together - np.log(orderings))


@pytest.mark.parametrize(
    ("name", "variant"),
    only([*((x, "without_jit") for x in CASES), ("normal both", "with_jit")], CASES, VARIANTS),
)
def test_one_update_equals_many_and_none_leaves_the_prior(name, variant):
    case = CASES[name]
    data = jnp.array(case.data, float)
    index = jnp.arange(len(data)).reshape(-1, *[1] * (data.ndim - 1))

    def three_ways(data):
        first = belief_of(case, jnp.where(index < 2, data, jnp.nan))
        second = belief_of(case, jnp.where(index < 2, jnp.nan, data), first.term.distribution)
        return belief_of(case, data), first, second, belief_of(case, data * jnp.nan)

    whole, first, second, empty = in_variant(variant, three_ways, data)
    chex.assert_trees_all_close(second.term, whole.term, rtol=1e-13)
    chex.assert_trees_all_close(
        first.log_evidence + second.log_evidence, whole.log_evidence, rtol=1e-13
    )
    chex.assert_trees_all_equal(*map(jax.tree.leaves, (empty.term.distribution, case.prior)))
    assert (empty.log_evidence, empty.n, empty.status) == (0, 0, ex.Status.OK)


@pytest.mark.parametrize(
    ("name", "optimizer", "variant"),
    only(
        [("bernoulli", "newton", "with_jit"), ("poisson", "adam", "without_jit")],
        *(CASES, OPTIMIZERS, VARIANTS),
    ),
)
def test_the_closed_form_map_equals_the_ascent(name, optimizer, variant):
    case = CASES[name]
    parsed = parse_prior(
        case.prior, case.family.parameter_supports(), case.options.get("fixed", ())
    )
    # As a bare function the prior is not recognised as conjugate.
    prior = case.prior if OPTIMIZERS[optimizer] else jax.tree.map(jnp.asarray, parsed).log_density

    def ascend(data):
        options = case.keywords | {"optimizer": OPTIMIZERS[optimizer]}
        return ex.pure.fit_map(
            case.family, data, prior.__call__ if callable(prior) else prior, **options
        )

    found, mode = in_variant(variant, ascend, jnp.array(case.data, float)), belief_of(case).mode()
    exact = ex.pure.fit_map(case.family, case.data, case.prior, **case.keywords)
    assert found.status == exact.status == ex.Status.OK
    chex.assert_trees_all_close(found.params, exact.params, rtol=1e-8)
    chex.assert_trees_all_close(found.stderr, exact.stderr, rtol=1e-6)
    chex.assert_trees_all_close(mode, {key: exact.params[key] for key in mode}, rtol=1e-14)


@pytest.mark.parametrize(("name", "variant"), only([("poisson", "with_jit")], CASES, VARIANTS))
def test_the_numerical_route_agrees_with_the_closed_form(name, variant):
    case = CASES[name]

    def summary(belief):
        return (
            belief.log_evidence,
            belief.mean(),
            belief.std(),
            equal_tailed(belief, jnp.array(0.025)),
        )

    def numerically(data):
        belief = belief_of(case, data, method="numerical")
        assert belief.method == "quadrature"
        return summary(belief)

    found = in_variant(variant, numerically, jnp.array(case.data, float))
    chex.assert_trees_all_close(found, jax.jit(summary)(belief_of(case)), rtol=0, atol=2e-5)
