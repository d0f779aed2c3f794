"""The array targets' programs, run without the harness."""

import os
import re
import subprocess
import sys

import pytest

from harness.run.registry import environment_of, load_target, parse_entry
from harness.run.workspace import write_program
from support.models import model_from

TARGETS = ("pymc", "numpyro", "r")


@pytest.mark.parametrize(
    "engine",
    ["r-mcmc", *(pytest.param(name, marks=pytest.mark.sweep) for name in ("pymc", "nutpie", "numpyro"))],
)
def test_the_program_runs_by_itself(engine, tmp_path):
    """The posterior is Gamma(100, 4), so `root` has mean 5.0 and sd 0.25."""
    model = model_from("model { rate ~ dgamma(3, 1)\n y ~ dpois(3 * rate)\n root <- sqrt(rate) }", {"y": 97})
    engine = parse_entry(engine).engine
    program = load_target(engine.target).translate(model, {})
    write_program(program, tmp_path)
    command = ["Rscript", "run.R"] if engine.target == "r" else [sys.executable, program.main]
    environment = os.environ | dict(environment_of(engine))
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
    mean = re.search(r"^ *root +([\d.]+)", output.stdout, re.MULTILINE)
    assert float(mean[1]) == pytest.approx(4.994, abs=5 * 0.25 / 500**0.5)
