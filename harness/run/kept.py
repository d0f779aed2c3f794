"""One run's draws as they arrive, on the model's scale and in bounded memory."""

import numpy as np

from harness.compare.draws import Draws
from harness.evaluate.derive import Monitor
from harness.evaluate.points import to_model
from harness.ir.plan import Plan
from harness.run.session import Round

_MOST_DRAWS = 100_000
_MOST_VALUES = 16_000_000
_DRAWS_PER_EFFECTIVE = 6  # a run that needs more than this is so correlated that halving it loses little
_SHORTEST_THINNED = 200  # draws of each chain


class Kept:
    """Holds every `stride`-th draw. The stride doubles whenever that would be too many.

    With no `target_ess`, everything is kept.
    """

    def __init__(self, plan: Plan, monitor: Monitor, rng: np.random.Generator, target_ess: float | None) -> None:
        self.stride = 1
        self.made = 0  # draws of each chain, before thinning
        self.width = 0  # chains times walkers
        self.divergences = 0
        self._plan, self._monitor, self._rng = plan, monitor, rng
        self._parts: dict[str, list[np.ndarray]] = {"points": [], "values": [], "divergent": []}
        fitting = min(_MOST_DRAWS, _MOST_VALUES / (plan.model.size + len(monitor.labels)))
        self._most = max(fitting, _DRAWS_PER_EFFECTIVE * target_ess) if target_ess else np.inf

    def add(self, finished: Round) -> None:
        chains, length, walkers, size = finished.draws.shape
        first, self.made, self.width = self.made, self.made + length, chains * walkers
        while self.made / self.stride > max(self._most / self.width, 2 * _SHORTEST_THINNED):
            self._halve()
        chosen = slice(-first % self.stride, None, self.stride)
        if finished.divergent is not None:
            self.divergences += int(finished.divergent.sum())
            self._parts["divergent"].append(finished.divergent[:, chosen].copy())
        draws = finished.draws[:, chosen]
        if draws.size:
            points = to_model(self._plan, draws.reshape(-1, size), self._rng)
            shape = (*draws.shape[: 3 if walkers > 1 else 2], -1)
            self._parts["points"].append(np.ascontiguousarray(points).reshape(shape))
            self._parts["values"].append(self._monitor(points, self._rng).reshape(shape))

    @property
    def divergent_share(self) -> float:
        return self.divergences / (self.made * self.width)

    def points(self) -> np.ndarray:
        """Points of the model, laid out like the draws."""
        return self._whole("points")

    def draws(self) -> Draws:
        divergent = self._whole("divergent") if self._parts["divergent"] else None
        return Draws(tuple(self._monitor.labels), self._whole("values"), divergent)

    def _whole(self, kind: str) -> np.ndarray:
        parts = self._parts[kind]
        if len(parts) > 1:
            parts[:] = [np.concatenate(parts, axis=1)]
        return parts[0]

    def _halve(self) -> None:
        self.stride *= 2
        for kind, parts in self._parts.items():
            if parts:
                parts[0] = self._whole(kind)[:, ::2].copy()
