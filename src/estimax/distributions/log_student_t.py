import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import parameter
from estimax.distributions.student_t import StudentT
from estimax.distributions.transformed import Exponentiated
from estimax.numerics.supports import POSITIVE, REAL


class LogStudentT(Exponentiated):
    """exp(Y) for Y from StudentT(df, loc, scale): the predictive of log-normal data.

    It has no finite moments, and its density is unbounded at zero.
    """

    df: Array = parameter(POSITIVE)
    loc: Array = parameter(REAL)
    scale: Array = parameter(POSITIVE)

    @property
    def base(self) -> StudentT:
        return StudentT.of(df=self.df, loc=self.loc, scale=self.scale)

    def _mean(self) -> Array:
        return jnp.inf * self.scale

    def _variance(self) -> Array:
        return jnp.inf * self.scale

    def _mode(self) -> Array:
        return 0 * self.scale
