"""The reference interpreter against closed forms and enumeration, with no other part of the harness."""

import itertools
from math import comb, erfc, exp, lgamma, log, pi, sqrt

import numpy as np
import pytest

from harness.errors import Unsupported
from harness.oracle.interpreter import Oracle
from harness.readers.bugs import parse_bugs
from harness.syntax.spec import Data

NA = float("nan")


def oracle(text, data=None, dialect=None, **options):
    values = {name: np.asarray(value, dtype=float) for name, value in (data or {}).items()}
    return Oracle(parse_bugs(f"model {{ {text} }}", dialect=dialect), Data(values), **options)


def at(**values):
    return {name: np.asarray([value], dtype=float) for name, value in values.items()}


def normal(x, mean=0.0, precision=1.0):
    return 0.5 * log(precision / (2 * pi)) - precision * (x - mean) ** 2 / 2


def above(x):
    return erfc(x / sqrt(2)) / 2


def poisson(k, mean):
    return exp(k * log(mean) - mean - lgamma(k + 1))


# The densities as the OpenBUGS and JAGS manuals print them.
MANUAL = [
    ("dnorm(0.3, 4)", 1.1, normal(1.1, 0.3, 4)),
    ("dlnorm(0.3, 4)", 1.1, normal(log(1.1), 0.3, 4) - log(1.1)),
    ("dgamma(2.5, 3)", 1.1, 2.5 * log(3) + 1.5 * log(1.1) - 3.3 - lgamma(2.5)),
    ("dgamma(2.5, scale = 4)", 1.1, -2.5 * log(4) + 1.5 * log(1.1) - 1.1 / 4 - lgamma(2.5)),
    ("dinvgamma(2.5, 3)", 1.1, 2.5 * log(3) - 3.5 * log(1.1) - 3 / 1.1 - lgamma(2.5)),
    ("dweib(2.5, 3)", 1.1, log(2.5 * 3 * 1.1**1.5) - 3 * 1.1**2.5),
    ("ddexp(0.3, 4)", 1.1, log(2) - 4 * 0.8),
    ("dlogis(0.3, 4)", 1.1, log(4) + 3.2 - 2 * log(1 + exp(3.2))),
    ("dpar(2.5, 0.7)", 1.1, log(2.5 * 0.7**2.5 * 1.1**-3.5)),
    ("dt(0.3, 4, 5)", 1.1, lgamma(3) - lgamma(2.5) + 0.5 * log(4 / (5 * pi)) - 3 * log(1 + 4 * 0.64 / 5)),
    ("dggamma(2.5, 3, 0.7)", 1.1, log(0.7 * 3**1.75 * 1.1**0.75) - 3.3**0.7 - lgamma(2.5)),
    ("dgev(0.3, 2, 0.25)", 1.1, -log(2) - 5 * log(1.1) - 1.1**-4),
    ("dgpar(0.3, 2, 0.25)", 1.1, -log(2) - 5 * log(1.1)),
    ("dunif(0.3, 4)", 1.1, -log(3.7)),
    ("dbin(0.3, 7)", 2, log(21 * 0.3**2 * 0.7**5)),
    ("dnegbin(0.3, 4)", 2, log(10 * 0.3**4 * 0.7**2)),
    ("dgeom(0.3)", 2, log(0.3 * 0.7)),
    ("dgeom0(0.3)", 2, log(0.3 * 0.7**2)),
    ("dcat(c(2, 3, 5))", 2, log(0.3)),
    ("dhyper(3, 4, 2, 5)", 1, log(12 * 5 / (6 + 12 * 5 + 3 * 25))),
    ("dpois(2.5) T(1, )", 1, log(poisson(1, 2.5) / (1 - exp(-2.5)))),
    ("dnorm(0, 1) T(30, )", 30.1, normal(30.1) - log(above(30))),
    ("dnorm(0.3, -4)", 1.1, -np.inf),
    ("dgamma(2.5, 3)", -1.1, -np.inf),
    ("dnorm(0.3, 4) T(2, )", 1.1, -np.inf),
]


@pytest.mark.parametrize(("law", "x", "expected"), MANUAL, ids=[f"{law} at {x}" for law, x, _ in MANUAL])
def test_density_is_the_manuals(law, x, expected):
    assert oracle(f"x ~ {law}").log_density(at(x=x))[0] == pytest.approx(expected)


def test_wishart_takes_a_rate_matrix_and_the_normal_a_precision():
    rate, x, y = (
        np.array([[2.0, 0.5], [0.5, 1.0]]),
        np.array([[1.5, -0.2], [-0.2, 0.8]]),
        np.array([0.3, -1.1]),
    )
    model = oracle("P[1:2, 1:2] ~ dwish(R, 5)\n y[1:2] ~ dmnorm(c(0, 0), P)", {"R": rate, "y": y})
    nodes = model.density(at(P=x)).nodes
    kernel = 2.5 * log(np.linalg.det(rate)) + log(np.linalg.det(x)) - np.trace(rate @ x) / 2
    assert nodes["P"] == pytest.approx(kernel - 5 * log(2) - log(pi) / 2 - lgamma(2.5) - lgamma(2))
    assert nodes["y"] == pytest.approx(log(np.linalg.det(x)) / 2 - log(2 * pi) - y @ x @ y / 2)


def test_a_node_that_nothing_depends_on_is_dropped():
    model = oracle("m ~ dnorm(0, 1)\n for (i in 1:2) { y[i] ~ dnorm(m, 4) }\n z ~ dnorm(y[2], 1)", {"y": [1, NA]})
    assert model.log_density(at(m=0.4)) == pytest.approx(normal(0.4) + normal(1, 0.4, 4))


def test_a_needed_continuous_node_must_have_a_value():
    with pytest.raises(Unsupported, match="m has an element"):
        oracle("m ~ dnorm(0, 1)\n y ~ dnorm(m, 4)", {"y": 1}).log_density({})


@pytest.mark.parametrize(
    ("text", "data", "expected"),
    [
        ("t ~ dnorm(m, 1) C(1, )", {}, log(above(0.6))),
        ("t ~ dnorm(m, 1)\n over ~ dinterval(t, 1)", {"over": 1}, log(above(0.6))),
        ("t ~ dnorm(m, 1) T(1, )", {}, 0),
        ("t ~ dnorm(m, 1) C(1, )", {"t": 0.5}, normal(0.1)),
        ("t ~ dnorm(m, 1) T(0, )\n over ~ dinterval(t, 1)", {"over": 1}, log(above(0.6) / above(-0.4))),
        ("t ~ dpois(m)\n over ~ dinterval(t, c(1, 2))", {"over": 1}, log(poisson(2, 0.4))),
    ],
)
def test_censoring_gives_the_probability_of_the_interval(text, data, expected):
    assert oracle(f"m ~ dflat()\n {text}", data).log_density(at(m=0.4)) == pytest.approx(expected)


def test_a_hidden_chain_is_the_sum_over_its_paths():
    moves, y, means = (
        np.array([[0.7, 0.2, 0.1], [0.1, 0.5, 0.4], [0.3, 0, 0.7]]),
        [0.2, 1.4, -0.3, 2],
        [-1, 0.5, 2],
    )
    model = oracle(
        """z[1] ~ dcat(P[1, ])
        for (t in 2:4) { z[t] ~ dcat(P[z[t - 1], ]) }
        for (t in 1:4) { y[t] ~ dnorm(m[z[t]], 1) }
        for (k in 1:3) { m[k] ~ dflat() }""",
        {"P": moves, "y": y},
    )
    paths = {
        path: np.prod(moves[(0, *path[:-1]), path]) * exp(sum(map(normal, y, np.take(means, path))))
        for path in itertools.product(range(3), repeat=4)
    }
    assert model.log_density(at(m=means)) == pytest.approx(log(sum(paths.values())))
    second_is_three = sum(weight for path, weight in paths.items() if path[1] == 2)
    assert model.log_density(at(m=means, z=[NA, 3, NA, NA])) == pytest.approx(log(second_is_three))


@pytest.mark.parametrize(("count", "mean"), [(3, 4.0), (150, 400.0)])
def test_a_thinned_poisson_count_is_poisson(count, mean):
    model = oracle("m ~ dflat()\n N ~ dpois(m)\n y ~ dbin(0.3, N)", {"y": count})
    assert model.log_density(at(m=mean)) == pytest.approx(log(poisson(count, 0.3 * mean)))


def test_a_sum_of_indicators_is_binomial_until_there_are_too_many_states():
    text = "p ~ dflat()\n for (i in 1:n) { z[i] ~ dbern(p) }\n y ~ dsum(sum(z[]), 0)"
    assert oracle(text, {"n": 6, "y": 2}).log_density(at(p=0.3)) == pytest.approx(log(comb(6, 2) * 0.09 * 0.7**4))
    with pytest.raises(Unsupported, match="too many"):
        oracle(text, {"n": 30, "y": 2}).log_density(at(p=0.3))


def test_a_long_recursion_may_be_written_backwards():
    model = oracle(
        "y ~ dnorm(h[1], 1)\n for (t in 1:2999) { h[t] <- h[t + 1] + a }\n h[3000] <- 0\n a ~ dflat()",
        {"y": 3},
    )
    assert model.log_density(at(a=0.001)) == pytest.approx(normal(3, 2.999))


def test_a_data_block_and_whole_array_statements():
    source = parse_bugs("data { n <- length(x)\n z <- x - mean(x) } model { b ~ dflat()\n m <- z * b + n }")
    model = Oracle(source, Data({"x": np.array([1.0, 2.0, 6.0])}))
    assert model.value("m", at(b=2)).tolist() == [[-1, 1, 9]]


def test_a_model_beyond_the_budget_is_refused():
    with pytest.raises(Unsupported, match="too large"):
        oracle("for (i in 1:1000000000) { x[i] ~ dnorm(0, 1) }", budget=10_000)


def test_rounding_shows_where_digits_are_lost():
    model = oracle("e ~ dflat()\n y ~ dbern(ilogit(e))", {"y": 0})
    points = {"e": np.append(np.linspace(0.4, 0.6, 20), np.linspace(29, 31, 20))}
    errors = np.abs(model.density(points, np.random.default_rng(1)).total - model.log_density(points))
    assert errors[:20].max() < 1e-14
    assert errors[20:].max() > 1e-4
