import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, parameter
from estimax.distributions.family import Start
from estimax.distributions.gev_peaks import range_end_starts
from estimax.distributions.gumbel import Gumbel
from estimax.distributions.location_scale import LocationScale
from estimax.distributions.medians import rough_median
from estimax.distributions.sample import Sample
from estimax.numerics.derivatives import slope
from estimax.numerics.elementary import expm1, log, log1p
from estimax.numerics.elementwise import polynomial
from estimax.numerics.exponential_powers import power_mean, power_variance
from estimax.numerics.supports import POSITIVE, REAL

_LOG1P_SERIES = [(-1) ** power / (power + 1) for power in range(10)]


class GEV(LocationScale):
    """The generalised extreme value family: P(X ≤ x) = exp(−(1 + shape · z)^(−1 / shape)).

    Here z = (x − loc) / scale. A positive `shape` is heavy-tailed (SciPy's `c` is its negative),
    and zero is the Gumbel.
    """

    loc: Array = parameter(REAL)
    scale: Array = parameter(POSITIVE)
    shape: Array = parameter(REAL)

    def _to_gumbel(self, z: Array) -> tuple[Array, Array]:
        """log(1 + shape · z) / shape, and whether z is within this distribution's range."""
        inside = ~(self.shape * z <= -1)
        t = jnp.where(inside, self.shape * z, 0)
        small = jnp.abs(t) < 0.01
        series = jnp.where(inside, z, 0) * polynomial(_LOG1P_SERIES, jnp.where(small, t, 0))
        inverse_shape = 1 / jnp.where(self.shape == 0, 1, self.shape)
        return jnp.where(small, series, log1p(t) * inverse_shape), inside

    def _from_gumbel(self, y: Array) -> Array:
        return jnp.where(self.shape == 0, y, expm1(self.shape * y) / self.shape)

    def _standard_log_density(self, z: Array) -> Array:
        y, inside = self._to_gumbel(z)
        return jnp.where(inside, Gumbel._standard_log_density(y) - self.shape * y, -jnp.inf)

    def _standard_log_survival(self, z: Array) -> Array:
        y, inside = self._to_gumbel(z)
        return jnp.where(inside, Gumbel._standard_log_survival(y), jnp.where(z < 0, 0, -jnp.inf))

    def _standard_cdf(self, z: Array) -> Array:
        y, inside = self._to_gumbel(z)
        return jnp.where(inside, Gumbel._standard_cdf(y), z > 0)

    def _standard_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return self._from_gumbel(Gumbel._standard_quantile(tail, upper))

    def _standard_moments(self) -> tuple[Array, Array]:
        mean = jnp.where(self.shape >= 1, jnp.inf, -power_mean(-self.shape))
        return mean, jnp.where(self.shape >= 0.5, jnp.inf, power_variance(-self.shape))

    def _standard_mode(self) -> Array:
        return self._from_gumbel(-log(jnp.maximum(1 + self.shape, 0)))

    @classmethod
    def guess(cls, summary: Sample, fixed: Params) -> Params:
        """The distribution through the median and the two extremes, so it holds all the data."""
        least, middle, most = (
            summary.min(summary.values),
            rough_median(summary),
            summary.max(summary.values),
        )
        middle = jnp.clip(middle, least + 1e-12 * (most - least), most - 1e-3 * (most - least))
        tail = 0.6 / (summary.n + 0.2)
        low, high = (Gumbel._standard_quantile(tail, upper) for upper in (False, True))
        centre = Gumbel._standard_quantile(jnp.asarray(0.5), False)

        def skew(shape: Array) -> Array:
            return log(expm1(shape * (high - centre)) / -expm1(shape * (low - centre)))

        shape, target = jnp.asarray(0.1), log((most - middle) / (middle - least))
        for _ in range(3):
            shape = jnp.clip(shape - (skew(shape) - target) / slope(skew, shape), -0.8, 3)
        standard = GEV.of(loc=0.0, scale=1.0, shape=fixed.get("shape", shape))
        low, centre, high = map(standard._from_gumbel, (low, centre, high))
        scale = jnp.maximum(
            (middle - least) / (centre - low),
            jnp.where(standard.shape < 0, (most - middle) / (high - centre), 0),
        )
        return {"loc": middle - scale * centre, "scale": scale, "shape": standard.shape}

    @classmethod
    def starts(cls, summary: Sample, fixed: Params, screened: bool) -> list[Start]:
        gumbel = Gumbel.guess(Gumbel.summarize(summary), {}) | {"shape": jnp.zeros(())}
        gumbel["scale"] = jnp.where(gumbel["scale"] > 0, gumbel["scale"], jnp.nan)
        guess = cls.guess(summary, fixed) | fixed
        starts = [
            Start(_holding(summary, guess, fixed)),
            Start(_holding(summary, gumbel | fixed, fixed), -jnp.inf),
        ]
        if fixed:
            return starts
        return starts + range_end_starts(summary, lambda at: cls.is_past_every_peak(at, summary.n))

    @classmethod
    def is_past_every_peak(cls, params: Params, n: Array) -> Array:
        # Below −1 and above n − 1, an end of the range closes on an observation with unbounded
        # density. The ridge up to n − 1 is too narrow to climb, and peaks lie far lower on it.
        return (params["shape"] < -0.999) | (params["shape"] > jnp.minimum(n - 1, 3.5 + n / 8))


def _holding(sample: Sample, params: Params, fixed: Params) -> Params:
    """`params`, with one free parameter moved if the range does not hold every observation."""
    loc, scale, shape = params["loc"], params["scale"], params["shape"]
    extreme = jnp.where(shape > 0, sample.min(sample.values), sample.max(sample.values))
    reach = shape * (loc - extreme) / scale
    shrink = jnp.where(reach < 1, 1, 0.8 / reach)
    if "scale" not in fixed:
        return params | {"scale": scale / shrink}
    if "loc" not in fixed:
        return params | {"loc": extreme + shrink * (loc - extreme)}
    return params | {"shape": shape * shrink}
