"""What the numerical routes share."""

import abc
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, Params
from estimax.inference.belief import Belief
from estimax.inference.maximize import maximize
from estimax.inference.numerical.peak import Target
from estimax.inference.numerical.peak_list import Peaks
from estimax.inference.numerical.table import Tabulated
from estimax.inference.objective import Objective
from estimax.numerics.status import Status
from estimax.numerics.trees import replace


class NumericalBelief(Belief):
    tables: dict[str, Tabulated]
    peaks: Peaks
    objective: Objective | None
    """A stored belief goes without it, since only questions about the joint posterior need it."""

    @property
    def target(self) -> Target:
        assert self.objective is not None
        return Target.of(self.objective, self.peaks)

    @property
    def has_several_peaks(self) -> Array:
        return self.peaks.is_rival.any()

    def marginals(self) -> dict[str, Distribution]:
        return dict(self.tables)

    def mode(self) -> Params:
        assert self.objective is not None
        params = maximize(self.objective)[0].params
        return self.or_nan({name: params[name] for name in self.tables})

    @abc.abstractmethod
    def nodes(self) -> tuple[Params, Array]:
        """Values of the free parameters, and weights that turn sums into expectations."""

    def or_nan(self, values: Params) -> Params:
        return jax.tree.map(lambda x: jnp.where(self.status == Status.OK.value, x, jnp.nan), values)

    def judged(self, is_improper: Array, is_accurate: Array) -> Self:
        """With its status set, its evidence for a normalised prior, and NaN if it failed."""
        objective = self.objective
        assert objective is not None and objective.prior is not None
        status = jnp.where(is_accurate, Status.OK.value, Status.NOT_CONVERGED.value)
        status = jnp.where(is_improper, Status.NO_ESTIMATE.value, status)
        status = jnp.where(objective.is_valid, status, Status.INVALID_DATA.value).astype(jnp.int8)
        log_evidence = self.log_evidence - objective.prior.log_mass(
            objective.free, self.peaks.highest.params
        )
        if objective.prior.is_normalised(objective.free):
            log_evidence = jnp.where(self.n > 0, log_evidence, 0)
        blank = jnp.where(status == Status.OK.value, 0, jnp.nan)
        tables = {name: table.plus(blank) for name, table in self.tables.items()}
        return replace(self, log_evidence=log_evidence + blank, status=status, tables=tables)
