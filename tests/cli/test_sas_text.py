"""What `translate --to sas` writes is valid SAS, whatever the names and the numbers."""

import re

import numpy as np

import harness


def program(model, data, folder):
    return harness.translate(model, data, to="sas", out=folder).main.read_text()


def test_a_start_keeps_the_digits_that_put_it_inside_its_prior(tmp_path):
    text = program("mu ~ dunif(10000000.1, 10000000.2)\n y ~ dnorm(mu, 1)", {"y": 1e7}, tmp_path)
    assert 10000000.1 < float(re.search(r"parms mu (.+);", text)[1]) < 10000000.2


def test_data_lines_hold_only_numbers(tmp_path):
    model = "mu ~ dnorm(0, 1)\n for (i in 1:2) { y[i] ~ dnorm(min(mu, cap[i]) + m[town[i]], 1) }"
    data = {"y": [1, 2], "cap": [np.inf, 5], "m": [3, 4], "town": ["a'; run; x 'ls", "%b &c"]}
    text = program(model, data, tmp_path)
    numbers = [float(word) for word in re.search(r"datalines;(.*?);", text, re.DOTALL)[1].split()]
    assert 1e308 < max(numbers) < np.inf
    assert not set("'%&") & set(text)


def test_a_half_flat_prior_stays_positive_within_wider_bounds(tmp_path):
    text = program("s ~ dhalfflat() I(-1, 5)\n y ~ dnorm(s, 1)", {"y": 1}, tmp_path)
    assert re.search(r"lp = ifn\(.*s >=? 0", text), text
