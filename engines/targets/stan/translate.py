"""A model as a Stan program, its data and initial values, and a script that samples it."""

import json
from collections.abc import Mapping, Sequence

import numpy as np

from harness.evaluate.starts import find_starts
from harness.ir.model import Model
from harness.ir.plan import Plan
from harness.plugin import Program, Settings

from ...gradient import choose_metric, gradient_plan
from .blocks import print_plan

_SCRIPT = '''\
"""Sample model.stan with CmdStanPy, and print the posterior summary."""

import json
from pathlib import Path

from cmdstanpy import CmdStanModel

here = Path(__file__).parent
model = CmdStanModel(stan_file=here / "model.stan", stanc_options={{"O1": True}})
inits = json.loads((here / "inits.json").read_text())
fit = model.sample(data=here / "data.json", inits=inits, metric="{metric}_e", sig_figs=17)
print(fit.summary().to_string())
'''


def named(point: np.ndarray, plan: Plan, identifiers: Sequence[str]) -> dict[str, np.ndarray]:
    """A point of the plan as Stan's parameters."""
    columns = zip(identifiers, plan.columns(), strict=True)
    return {name: point[where].reshape(parameter.shape) for name, (parameter, where) in columns}


def _json(arrays: Mapping[str, np.ndarray]) -> str:
    return "{" + ",\n ".join(f'"{name}": {json.dumps(values.tolist())}' for name, values in arrays.items()) + "}"


def translate(model: Model, settings: Settings) -> Program:
    plan = gradient_plan(model, settings)
    code = print_plan(plan)
    starts = find_starts(plan, 4, np.random.default_rng(0))
    files = {
        "model.stan": code.text,
        "data.json": _json(code.data) + "\n",
        "inits.json": "[" + ",\n".join(_json(named(start, plan, code.parameters)) for start in starts) + "]\n",
        "run.py": _SCRIPT.format(metric=choose_metric(model, settings)),
    }
    return Program(files, "model.stan", plan, details=code.parameters)
