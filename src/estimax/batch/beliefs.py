"""A batch's beliefs, and the kernels that put questions to them."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.batch.dense import Field
from estimax.batch.job import Job
from estimax.batch.tiling import Bucket, per_dataset
from estimax.distributions.base import Params
from estimax.inference.belief import Belief
from estimax.inference.maximize import maximize
from estimax.inference.numerical.view import dimension
from estimax.inference.posterior import Route, attached, infer_detached, route_of
from estimax.inference.problem import Problem
from estimax.inference.sequential import infer_path
from estimax.intervals.base import Limits, tail_of
from estimax.intervals.credible import equal_tailed
from estimax.numerics.trees import Static, replace

USUAL_LEVEL = 0.95
MOST_STORED_TABLES = 4096
"""At 6 to 35 kB each. A larger batch keeps a digest, and integrates again for other questions."""


class Plan(NamedTuple):
    method: str
    cost: int
    """Of one dataset, roughly and in fits. It sets the size of a tile."""


def plan_for(job: Job, route: Route) -> Plan:
    """Found by tracing, with nothing compiled or computed."""
    buckets = job.buckets and [Bucket(np.arange(0), job.buckets[0].width)]
    return (
        replace(job, shape=(0,), buckets=buckets)
        .map(_plan, job.problem, Static(route.method))
        .value
    )


def _plan(problem: Problem, method: Static) -> Static:
    objective = problem.objective()
    name = route_of(objective, method.value)
    costs = {"conjugate": 1, "quadrature": 2**9 if dimension(objective) == 1 else 2**10}
    return Static(Plan(name, costs.get(name, 2**15)))


class Digest(NamedTuple):
    """The answers to the usual questions."""

    log_evidence: Any
    n: Any
    status: Any
    effective_draws: Any
    mean: Params
    std: Params
    limits: Limits


class Beliefs:
    def __init__(self, job: Job, route: Route, plan: Plan, stored: Belief | None = None) -> None:
        self.job, self.route, self.plan, self.digest = job, route, plan, None
        tables = math.prod(job.shape) * sum(math.prod(job.model.shapes[k]) for k in job.free)
        if stored is None and (self.is_conjugate or tables <= MOST_STORED_TABLES):
            stored = job.map(_stored, job.problem, Static(route), fits_each=plan.cost)
        self.stored: Any = stored
        if stored is None:
            self.digest = job.map(_digest, job.problem, Static(route), fits_each=plan.cost)

    @staticmethod
    def along_path(job: Job) -> "Beliefs":
        """A batch with one more axis, for the belief after each observation."""
        if job.buckets is not None:
            raise ValueError("A path needs datasets of one length, and no groups. Pad with NaN.")
        route = Route("conjugate")
        plan, path = plan_for(job, route), job.map(_path, job.problem)
        shape = (*job.shape, path.status.shape[1])
        fixed = {
            k: np.expand_dims(x, -1 - job.model.supports[k].rank) for k, x in job.fixed.items()
        }
        rows = {k: Field(x, job.model.supports[k].rank).rows(shape) for k, x in fixed.items()}
        labels = replace(job.labels, datasets=(*job.labels.datasets, None))
        problem = replace(job.problem, fixed=rows)
        job = replace(job, shape=shape, labels=labels, fixed=fixed, problem=problem)
        with jax.enable_x64():
            stored = jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), path)
        return Beliefs(job, route, plan, stored)

    @property
    def is_conjugate(self) -> bool:
        return self.plan.method == "conjugate"

    def ask(
        self, question: Callable[..., Any], *arguments: Any, is_joint: bool = False, cost: int = 1
    ) -> Any:
        """Map `question(belief, *arguments)` over the datasets. See `Plan.cost`.

        One that `is_joint` is about more than the marginals, so a numerical belief needs the data.
        """
        needs_data = self.stored is None or (is_joint and not self.is_conjugate)
        problem, route = (self.job.problem, Static(self.route)) if needs_data else (None, None)
        inputs = Static(question), per_dataset(self.stored), problem, route, arguments
        answer = self.job.map(_ask, *inputs, fits_each=max(cost, self.plan.cost))
        return jax.device_get(answer) if is_joint else answer

    def mode(self) -> Params:
        if self.is_conjugate:
            return self.ask(type(self.stored).mode)
        status = (self.digest or self.stored).status
        return self.job.map(_mode, self.job.problem, per_dataset(status))


def _with_whole_n(belief: Any, problem: Problem) -> Any:
    """Without weights, the number of observations is an integer."""
    return replace(belief, n=belief.n.astype(int)) if problem.data.weights is None else belief


def _stored(problem: Problem, route: Static) -> Belief:
    estimator = functools.partial(infer_detached, route=route.value)
    return _with_whole_n(problem.solve(estimator, lambda belief: belief.status), problem)


def _path(problem: Problem) -> Belief:
    return _with_whole_n(infer_path(problem), problem)


def _digest(problem: Problem, route: Static) -> Digest:
    belief = _stored(problem, route)
    limits = equal_tailed(belief, jnp.asarray(tail_of(USUAL_LEVEL, "both")))
    summary = belief.log_evidence, belief.n, belief.status, getattr(belief, "effective_draws", None)
    return Digest(*summary, belief.mean(), belief.std(), limits)


def _ask(
    question: Static, belief: Belief | None, problem: Problem | None, route: Static, arguments: Any
) -> Any:
    if problem is not None:
        belief = attached(belief or _stored(problem, route), problem.objective())
    return question.value(belief, *arguments)


def _mode(problem: Problem, status: Array) -> Params:
    objective = problem.objective()
    params = maximize(objective)[0].params
    return {name: jnp.where(status == 0, params[name], jnp.nan) for name in objective.free}
