"""How much sooner two cores finish than one: within a run of the built-in engine, and over a grid on Dask workers.

    python benchmarks/two_cores.py

The exit status is 1 if the draws differ.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from distributed import LocalCluster
from tabulate import tabulate

import harness
from harness.readers.draws import read_draws

RUNS = {"rasch": (20_000, "sigma"), "logistic": (80_000, "beta[1]"), "hidden-markov": (120_000, "gap")}
GRID = ["dugongs", "stack-loss", "warp-breaks", "weibull", "garch", "ordinal"]
ENGINES = ["metropolis", "emcee", "numpyro", "nutpie"]
PAIRS = 3


def run(model: str, cores: int, out: Path) -> float:
    draws, monitor = RUNS[model]
    compared = harness.compare(model, engines="metropolis", draws=draws, monitor=monitor, cores=cores, out=out)
    seconds = compared.result.engines["metropolis"].seconds
    return seconds.warmup + seconds.sampling


def grid(workers: int, out: Path) -> float:
    with LocalCluster(n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0") as cluster:
        began = time.perf_counter()
        harness.bench(GRID, engines=ENGINES, repeats=1, scheduler=cluster.scheduler_address, out=out)
        return time.perf_counter() - began


def measure(title: str, work: Callable[[int, Path], float], pairs: int) -> tuple[str, float, float, float, bool]:
    times, draws = [], []
    for count in (1, 2) * pairs:
        with tempfile.TemporaryDirectory() as folder:
            times.append(work(count, Path(folder)))
            draws.append([read_draws(file).values.tobytes() for file in sorted(Path(folder).rglob("draws.nc"))])
    one, two = statistics.median(times[::2]), statistics.median(times[1::2])
    return title, one, two, one / two, bool(draws[0]) and all(other == draws[0] for other in draws)


if __name__ == "__main__":
    rows = [measure(f"`metropolis` on {model}", partial(run, model), PAIRS) for model in RUNS]
    rows.append(measure(f"A grid of {len(ENGINES) * len(GRID)} cells", grid, 1))
    print(tabulate(rows, ("Work", "One core, s", "Two cores, s", "Ratio", "Same draws"), "pipe", floatfmt=".2f"))
    sys.exit(0 if all(row[-1] for row in rows) else 1)
