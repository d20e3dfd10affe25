"""Every family, by name."""

from collections.abc import Mapping

from estimax.distributions.base import Distribution
from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.beta import Beta
from estimax.distributions.beta_binomial import BetaBinomial
from estimax.distributions.beta_geometric import BetaGeometric
from estimax.distributions.beta_prime import BetaPrime
from estimax.distributions.binomial import Binomial
from estimax.distributions.categorical import Categorical
from estimax.distributions.cauchy import Cauchy
from estimax.distributions.dirichlet import Dirichlet
from estimax.distributions.dirichlet_multinomial import DirichletMultinomial
from estimax.distributions.exponential import Exponential
from estimax.distributions.family import Family
from estimax.distributions.gamma import Gamma
from estimax.distributions.geometric import Geometric
from estimax.distributions.gev import GEV
from estimax.distributions.gumbel import Gumbel
from estimax.distributions.inverse_gamma import InverseGamma
from estimax.distributions.laplace import Laplace
from estimax.distributions.log_normal import LogNormal
from estimax.distributions.log_student_t import LogStudentT
from estimax.distributions.logistic import Logistic
from estimax.distributions.logit_normal import LogitNormal
from estimax.distributions.multinomial import Multinomial
from estimax.distributions.negative_binomial import NegativeBinomial
from estimax.distributions.normal import Normal
from estimax.distributions.normal_inverse_gamma import NormalInverseGamma
from estimax.distributions.poisson import Poisson
from estimax.distributions.student_t import StudentT
from estimax.distributions.weibull import Weibull
from estimax.names import match_name

FAMILIES: dict[str, type[Family]] = {
    family.family_name(): family
    for family in (
        Bernoulli,
        Binomial,
        Geometric,
        Categorical,
        Multinomial,
        Poisson,
        NegativeBinomial,
        BetaBinomial,
        DirichletMultinomial,
        Normal,
        LogNormal,
        Exponential,
        Gamma,
        InverseGamma,
        Weibull,
        Beta,
        Dirichlet,
        Cauchy,
        StudentT,
        Logistic,
        Laplace,
        Gumbel,
        GEV,
    )
}
"""The families that can be fitted to data."""

DISTRIBUTIONS: Mapping[str, type[Distribution]] = FAMILIES | {
    family.family_name(): family
    for family in (
        NormalInverseGamma,
        LogitNormal,
        BetaPrime,
        BetaGeometric,
        LogStudentT,
    )
}
"""Those, and the ones that serve only as priors, predictives and sources of data."""


def distribution_named(name: str) -> type[Distribution]:
    return DISTRIBUTIONS[match_name(name, DISTRIBUTIONS, "family")]
