"""What the programs of the loop and declarative targets say."""

import re

import numpy as np
import pytest

from harness.errors import Unsupported
from harness.readers.spec import read_spec
from harness.run.registry import load_target
from harness.run.workspace import write_program
from support.models import model_from

TARGETS = ("stan", "jags", "nimble", "openbugs")


def translated(target, text, data=None):
    return load_target(target).translate(model_from(f"model {{ {text} }}", data), {})


@pytest.mark.parametrize("target", ["jags", "nimble"])
def test_the_zeros_trick_is_noted_with_its_constant(target):
    program = translated(target, "m ~ dnorm(0, 1)\n for (i in 1:2) { y[i] ~ dgev(m, 2, 0.1) }", {"y": [1, 2]})
    assert any("zeros trick" in note and "10,000" in note for note in program.notes)


def test_a_flat_prior_is_noted_only_where_it_is_approximated():
    notes = {t: translated(t, "m ~ dflat()\n y ~ dnorm(m, 1)", {"y": 1}).notes for t in TARGETS}
    assert [target for target in TARGETS if notes[target]] == ["jags"]
    assert "precision 1e-60" in notes["jags"][0]


def test_nimble_is_given_the_parameter_in_which_it_finds_conjugacy():
    text = "v ~ dinvgamma(2, 3)\n s ~ dunif(0, 4)\n y ~ dnorm(0, 1 / v)\n z ~ dnorm(0, pow(s, -2))"
    code = translated("nimble", text, {"y": 1, "z": 2}).files["model.R"]
    assert "y ~ dnorm(0, var = v)" in code
    assert "z ~ dnorm(0, sd = s)" in code


def test_jags_refuses_a_node_that_it_has_no_sampler_for():
    text = "S[1:2, 1:2] ~ dinvwish(R[, ], 4)\n y ~ dnorm(0, S[1, 1])"
    with pytest.raises(Unsupported, match="S, an unobserved dinvwish"):
        translated("jags", text, {"R": np.eye(2), "y": 1})


def test_openbugs_gets_only_what_its_parser_takes():
    text = "m ~ dnorm(0, 1e-6)\n for (i in 1:2) { y[i] ~ dnorm(ifelse(m > 0, m^2, 1e10), exp(m)) }"
    code = translated("openbugs", text, {"y": [1, 2]}).files["model.txt"]
    assert "dnorm(0, 1.0E-6)" in code
    assert not re.search(r"\^|ifelse|>|\de", code)
    assert re.search(r"y\[i\] ~ dnorm\([\w.]+, [\w.]+\)\n", code)


@pytest.mark.parametrize(
    ("target", "data", "dialect"), [("openbugs", "data.txt", "winbugs"), ("jags", "data.R", "jags")]
)
def test_the_files_read_back_in_their_dialects_array_order(target, data, dialect, tmp_path):
    values = np.array([[1e7 + 0.1, 1 / 3, np.nan], [4e-12, -5, 6]])
    text = "m ~ dnorm(0, 1)\n for (j in 1:2) { for (k in 1:3) { Y[j, k] ~ dnorm(m, 1) } }"
    program = translated(target, text, {"Y": values})
    write_program(program, tmp_path)
    spec = read_spec(tmp_path / program.main, data=[tmp_path / data], dialect=dialect)
    np.testing.assert_array_equal(spec.data.values["Y"], values)
