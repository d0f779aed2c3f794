"""PyMC's own NUTS, as `pm.sample` sets it up, with chains that can be continued."""

from __future__ import annotations

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING

from harness.plugin import Engine, Run

from .gradient import alternatives, careful, choose_metric, gradient_settings

if TYPE_CHECKING:
    import numpy as np

    from .targets.pymc.load import PymcModel

_WARMUP = 1000


class _Chain:
    def __init__(
        self, loaded: PymcModel, metric: str, acceptance: float, start: np.ndarray, centre: np.ndarray, seed: int
    ) -> None:
        import numpy as np
        import pymc as pm
        from pymc.blocking import DictToArrayBijection, RaveledVars
        from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt, QuadPotentialFullAdapt

        size, (momenta, choices) = len(start), np.random.default_rng(seed).spawn(2)
        if metric == "dense":
            potential = QuadPotentialFullAdapt(size, centre, np.eye(size), 10, rng=momenta)
        else:
            potential = QuadPotentialDiagAdapt(size, centre, np.ones(size), 10, rng=momenta)
        zeros = {name: np.zeros(shape) for name, shape in loaded.shapes.items()}
        self.position = RaveledVars(start, DictToArrayBijection.map(zeros).point_map_info)
        self.step = pm.NUTS(
            model=loaded.model,
            logp_dlogp_func=loaded.function,
            potential=potential,
            target_accept=acceptance,
            rng=choices,
            initial_point=zeros,
        )

    def advance(self, count: int, tune: bool) -> tuple[np.ndarray, np.ndarray]:
        import numpy as np

        self.step.tune = tune
        positions, divergent = np.empty((count, len(self.position.data))), np.empty(count, dtype=bool)
        with np.errstate(all="ignore"):
            for draw in range(count):
                self.position, (statistics,) = self.step.astep(self.position)
                positions[draw], divergent[draw] = self.position.data, statistics["diverging"]
        return positions, divergent


_chains: list[_Chain] = []  # in each forked process, which inherits them and their compiled function


def _adopt(chains: list[_Chain]) -> None:
    _chains[:] = chains


def _advance(chain: int, count: int, tune: bool) -> tuple[np.ndarray, np.ndarray]:
    return _chains[chain].advance(count, tune)


def sample(loaded: PymcModel, run: Run) -> None:
    import numpy as np

    metric = choose_metric(loaded.plan.model, run.settings)
    run.note(f"NUTS adapted a {'dense' if metric == 'dense' else 'diagonal'} metric.")
    starts = loaded.positions(run.starts(run.chains))
    with ExitStack() as stack:
        with run.timed("warmup"):
            centre, acceptance = starts.mean(axis=0), float(run.settings["acceptance"])
            chains = [
                _Chain(loaded, metric, acceptance, x, centre, seed) for x, seed in zip(starts, run.seeds, strict=True)
            ]
            # The sampler is Python, so each core needs a process. A chain stays in the one that adapted it.
            fork = multiprocessing.get_context("fork")
            pools = [
                stack.enter_context(ProcessPoolExecutor(1, fork, _adopt, (chains,)))
                for _ in range(min(run.cores, run.chains))
            ]

            def advance(count: int, tune: bool) -> list[np.ndarray]:
                tasks = [pools[c % len(pools)].submit(_advance, c, count, tune) for c in range(run.chains)]
                return [np.stack(parts) for parts in zip(*(task.result() for task in tasks), strict=True)]

            advance(_WARMUP if run.warmup is None else run.warmup, tune=True)
        for count in run.rounds():
            with run.timed("sampling"):
                positions, divergent = advance(count, tune=False)
                points = loaded.points(positions)
            run.keep(points, divergent)


ENGINE = Engine(
    "pymc", "pymc", sample, ("pymc",), settings=gradient_settings(), alternatives=alternatives, careful=careful
)
