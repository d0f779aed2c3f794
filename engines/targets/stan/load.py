"""Compile a Stan program through CmdStanPy."""

import logging
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cmdstanpy import CmdStanMCMC, CmdStanModel, compile_stan_file

from harness.errors import EngineFailed
from harness.plugin import Program, Workspace

from .install import build_settings
from .translate import named

DIGITS = 17  # enough to give back every double


@dataclass(frozen=True)
class CompiledStan:
    model: CmdStanModel
    program: Program
    folder: Path

    @property
    def data(self) -> str:
        return str(self.folder / "data.json")

    def named(self, point: np.ndarray) -> dict[str, np.ndarray]:
        return named(point, self.program.plan, self.program.details)

    def points(self, fit: CmdStanMCMC) -> np.ndarray:
        """The draws of a fit, as `(chain, draw, plan.size)`."""
        shape = fit.chains, fit.num_draws_sampling, -1
        return np.concatenate([fit.stan_variable(name).reshape(shape) for name in self.program.details], -1)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """One process for each point, since CmdStan stops at the first that it rejects."""
        return np.array([self._log_density(point) for point in points])

    def _log_density(self, point: np.ndarray) -> float:
        for parameter, columns in self.program.plan.columns():
            if parameter.support == "positive_definite" and not is_definite(point[columns].reshape(parameter.shape)):
                return -math.inf
        try:
            table = self.model.log_prob(self.named(point), self.data, jacobian=False, sig_figs=DIGITS)
        except RuntimeError:
            return -math.inf
        value = float(table["lp__"].iloc[0])
        return -math.inf if math.isnan(value) else value


def is_definite(matrices: np.ndarray) -> bool:
    """CmdStan does not check a `cov_matrix` that it reads: it would evaluate some other, valid matrix."""
    return bool(np.isfinite(matrices).all() and (np.linalg.eigvalsh(matrices) > 0).all())


def compile_text(text: str | bytes, workspace: Workspace) -> Path:
    """The executable of a Stan program, from the cache if it is there."""
    logging.getLogger("cmdstanpy").disabled = True  # it logs a page for every point that parity sees rejected

    def build(folder: Path) -> None:
        source = folder / "model.stan"
        source.write_bytes(text.encode() if isinstance(text, str) else text)
        try:
            compile_stan_file(source, stanc_options={"O1": True})
        except ValueError as error:
            print(error)
            raise EngineFailed(f"CmdStan could not compile the program: {_first_error(str(error))}") from error

    return workspace.cached(("stan", build_settings(), text), build) / "model"


def _first_error(console: str) -> str:
    found = re.search(r"^(Syntax|Semantic) error.*?(?=^make|\Z)|\berror:[^\n]*", console, re.MULTILINE | re.DOTALL)
    return found[0].strip() if found else "its messages are in the log"


def load(program: Program, workspace: Workspace) -> CompiledStan:
    executable = compile_text(program.files[program.main], workspace)
    return CompiledStan(CmdStanModel(exe_file=executable), program, workspace.folder)
