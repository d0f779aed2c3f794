"""Compile a program in OpenBUGS: for a chain, or with a point as data to read its density."""

import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.errors import EngineFailed
from harness.lowering.declarative.program import Arrays
from harness.plugin import Program, Workspace

from ..bugs import NodeMap
from .console import Console
from .translate import bugs_list


class Compiled:
    """One OpenBUGS process with a folder of its own."""

    def __init__(self, parent: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.console = Console(self.folder)
        self.console.do("modelPrecision(17)")

    def compile(self, lines: tuple[str, ...], data: Arrays) -> None:
        self.read("modelCheck", "\n".join(["model {", *lines, "}\n"]), "syntactically correct")
        if data:
            self.read("modelData", bugs_list(data), "data loaded")
        self.console.do("modelCompile(1)", "model compiled")

    def read(self, command: str, text: str, success: str) -> None:
        """OpenBUGS remembers a file's content by its name, so each command has a file of its own."""
        (self.folder / f"{command}.txt").write_text(text, "ascii")
        self.console.do(f"{command}('{command}.txt')", success)

    def close(self) -> None:
        self.console.close()


@dataclass(frozen=True)
class LoadedOpenBugs:
    nodes: NodeMap
    folder: Path
    precision: float = 1e-6  # its phi, loggam and gammap are approximations

    def log_density(self, points: np.ndarray) -> np.ndarray | None:
        """None for a model with a Wishart node, which OpenBUGS cannot take as data."""
        if any(parameter.support == "positive_definite" for parameter in self.nodes.declared.plan.parameters):
            return None
        return self.nodes.plan_density(points, [self._log_density(values) for values in self.nodes.values(points)])

    def _log_density(self, values: Arrays) -> float:
        with closing(Compiled(self.folder)) as model:
            try:
                model.compile(self.nodes.declared.joint, self.nodes.with_data(values))
                model.console.do("modelGenInits()", "initialized")
                deviance = model.console.do("infoNodeValue('deviance')", "deviance").split()[-1]
                return -np.inf if deviance == "NA" else -float(deviance) / 2
            except EngineFailed as error:
                print(f"OpenBUGS rejects a point: {error}")
                return -np.inf


def load(program: Program, workspace: Workspace) -> LoadedOpenBugs:
    with closing(Compiled(workspace.folder)) as trial:
        trial.compile(program.details.density, program.details.data)
    return LoadedOpenBugs(NodeMap(program.details), workspace.folder)
