import pytest

import estimax as ex
from estimax.cli.priors import parse_fixed, parse_priors


@pytest.mark.parametrize(
    "text",
    ["beta(2, 0.5)", " Beta ( b=0.5, a=2 ) ", "beta(2, b=5e-1)", '{family="beta", a=2, b=0.5}'],
)
def test_spellings_of_one_prior(text):
    assert repr(parse_priors([text], ["p"])) == repr(ex.Beta(2, 0.5))


def test_priors_by_name_and_on_vectors():
    priors = parse_priors(
        ["MU = student-t(3, -1, 2)", "variance=inverse_gamma(2, 1)"], ["mu", "sigma"]
    )
    assert repr(priors) == repr({"mu": ex.StudentT(3, -1, 2), "variance": ex.InverseGamma(2, 1)})
    for text in ("dirichlet(1, 2)", "dirichlet([1, 2])", "dirichlet(alpha=[1, 2])"):
        assert parse_priors([text], ["p"]).alpha.tolist() == [1, 2]
    assert parse_fixed(["Sigma = 2"], ["mu", "sigma"]) == {"sigma": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("beta", "write it like"),
        ("beta(1, 1", "write it like"),
        ("beta(print(1), 1)", "write it like"),
        ("beta(1)", "b: is missing"),
        ("beta(1, 2, 3)", "the parameters are a, b"),
        ("beta(1, a=2)", "the parameters are a, b"),
        ("beta(-1, 1)", "a: takes numbers in"),
        ("betta(1, 1)", "Did you mean 'beta'"),
        ("q=beta(1, 1)", "Choose from: p"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(ValueError, match=message):
        parse_priors([text], ["p"])
