import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, parameter
from estimax.distributions.family import Start
from estimax.distributions.heavy_tails import FEW, cluster_starts, is_crowded, typical_distance
from estimax.distributions.location_scale import LocationScale
from estimax.distributions.medians import rough_median
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.elementary import log, log1p
from estimax.numerics.gamma_functions import HALF_LOG_TWO_PI, log_rising_ratio
from estimax.numerics.quantiles import t_quantile
from estimax.numerics.student_t import t_cdf, t_log_sf
from estimax.numerics.supports import POSITIVE, POSITIVE_OR_INFINITE, REAL
from estimax.numerics.vector import select

_NORMAL_DISTANCE = 0.53
"""The typical distance of a standard normal; that of a Cauchy is 1."""


class StudentT(LocationScale):
    """f(x) ∝ (1 + z² / df)^(−(df + 1) / 2), where z = (x − loc) / scale.

    `df = inf` is the normal. The likelihood is unbounded as `df` and `scale` fall to zero around
    any one observation, so the MLE is the highest regular peak.
    """

    df: Array = parameter(POSITIVE_OR_INFINITE)
    loc: Array = parameter(REAL, default=0.0)
    scale: Array = parameter(POSITIVE, default=1.0)

    def _standard_log_density(self, z: Array) -> Array:
        df = POSITIVE_OR_INFINITE.nudge(self.df)
        constant = log_rising_ratio(df / 2, 0.5) - HALF_LOG_TWO_PI
        return constant - (df + 1) / 2 * log1p(z * z * (1 / df))

    def _standard_log_survival(self, z: Array) -> Array:
        return t_log_sf(self.df, z)

    def _standard_cdf(self, z: Array) -> Array:
        return t_cdf(self.df, z)

    def _standard_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return t_quantile(self.df, tail, upper)

    def _standard_draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        normal_key, gamma_key = random.split(key, 2)
        half_df = POSITIVE_OR_INFINITE.nudge(self.df) / 2
        log_precision = random.log_gamma(gamma_key, half_df, shape) - log(half_df)
        return random.normal(normal_key, shape) * jnp.exp(-0.5 * log_precision)

    def _standard_moments(self) -> tuple[Array, Array]:
        exists = jnp.where(self.df > 1, 0, jnp.nan)
        return exists, exists + 1 / jnp.maximum(1 - 2 / self.df, 0)

    @classmethod
    def starts(cls, summary: Sample, fixed: Params, screened: bool) -> list[Start]:
        mean, std = summary.mean_and_std()
        loc = fixed["loc"] if "loc" in fixed else rough_median(summary)
        distance = typical_distance(summary, loc)
        distance = jnp.where(distance > 0, distance, jnp.nan)

        def matching(df: Array) -> Params:
            return {
                "df": df,
                "loc": loc,
                "scale": distance / (_NORMAL_DISTANCE + 0.47 / df**1.3),
            } | fixed

        # The further the typical distance falls below a normal's, the heavier the tails.
        heaviness = 2 * (_NORMAL_DISTANCE - distance / std)
        guess = matching(fixed.get("df", 1 / jnp.maximum(heaviness, 0.05)))
        scores = (summary.values - summary.narrow(mean)) * summary.narrow(1 / std)
        kurtosis = summary.average(scores**4)
        normal = {"df": jnp.asarray(jnp.inf), "loc": mean, "scale": std + 0 * distance}
        starts = [Start(select(kurtosis <= 3, normal, guess) if screened else guess)]
        if "df" not in fixed:
            starts.append(Start(matching(jnp.ones(()))))
        if "scale" in fixed:
            return starts + cluster_starts(cls, summary, guess, fixed, has_signs=True)
        # From one degree of freedom up, the location and scale have a single peak.
        is_lumpy = (summary.n < FEW) | is_crowded(summary, distance)
        is_lumpy |= (kurtosis < 5) & (heaviness > 0.25)
        has_signs = is_lumpy & (fixed.get("df", 0) < 1) & (distance > 0)
        return starts + cluster_starts(cls, summary, guess, fixed, has_signs)
