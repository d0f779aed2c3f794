"""One run: warm-up, then rounds of kept draws."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from harness.plugin import Run

from ..targets.numba.lanes.vector import WIDTH
from ..targets.numba.load import Compiled
from .chains import DIVERGENT, Chains, by_chain
from .independence import CYCLE
from .standardise import own_copy
from .warmup import Tuner

# R-hat needs an ESS of about 250 from each chain, which limits how many a target can use.
_ESS_OF_A_GROUP = 250 * WIDTH
_LEAST_GROUPS, _MOST_GROUPS = 2, 8
_CHUNK_SECONDS = 0.5  # between looks at the clock
_BRIEF_WORK = 30_000  # numbers to handle for each draw of a cycle, before the first look


def sample(model: Compiled, run: Run) -> None:
    groups = min(max(2 * int(run.target_ess / _ESS_OF_A_GROUP / 4), _LEAST_GROUPS), _MOST_GROUPS)
    groups = max(groups, math.ceil(run.chains / WIDTH))
    starts = run.starts(groups * WIDTH)
    plain = run.settings["moves"] == "random-walk"
    compiling = partial(run.timed, "compile")
    # One BLAS thread, because the order of its sums, and so the draws, would depend on their number.
    with threadpool_limits(1), np.errstate(all="ignore"), ThreadPoolExecutor(run.cores) as pool:
        with compiling():
            chains = Chains(own_copy(model), starts, run.seeds, pool if run.cores > 1 else None, compiling)
        with run.timed("warmup"):
            has_time = _half_of_the_budget(run)
            tuned = Tuner(chains, model, plain)
            tuned.warm_up(run.warmup, has_time)
        for wanted in run.rounds():
            _round(chains, tuned, math.ceil(wanted * run.chains / chains.count), run)
    _report(chains, tuned, run)


def _report(chains: Chains, tuned: Tuner, run: Run) -> None:
    run.note(f"Ran {chains.count} chains with {'; '.join(move.describe() for move in tuned.moves)}.")
    if tuned.thin > 1:
        run.note(f"Kept one draw in {tuned.thin}.")
    if tuned.standardiser:
        run.note("Tuned each random effect between its centred and non-centred forms.")
    if tuned.restarted:
        run.note(f"Warm-up made {tuned.restarted} restart(s) of chains that were in regions of negligible mass.")


def _half_of_the_budget(run: Run) -> Callable[[], bool]:
    """Whether there is time for another window, which may take several times as long as the last."""
    left = [run.seconds_left()]

    def has_time() -> bool:
        left.append(run.seconds_left())
        return left[-1] - 2 * (left[-2] - left[-1]) > left[0] / 2

    return has_time


def _round(chains: Chains, tuned: Tuner, length: int, run: Run) -> None:
    """Chunks hold whole cycles of the moves, so where they end does not change the draws."""
    chunk = CYCLE * max(1, _BRIEF_WORK // (chains.work * tuned.thin))
    while length:
        with run.timed("sampling"):
            started, made = time.perf_counter(), min(chunk, length)
            trace = chains.run(tuned.moves, made, tuned.thin)
            if tuned.standardiser:
                tuned.standardiser.restore(trace)
            draws = chains.draws_of(trace)
            chunk = CYCLE * math.ceil(_CHUNK_SECONDS * made / CYCLE / (time.perf_counter() - started))
        run.keep(draws, by_chain(trace.log[:, :, DIVERGENT]) > 0)
        length = length - made if run.seconds_left() > 0 else 0
