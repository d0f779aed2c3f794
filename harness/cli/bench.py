from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.outcome import finish


def _sizes(context: click.Context, parameter: click.Parameter, text: str) -> list[int]:
    try:
        return [int(size) for size in text.split(",") if size]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a list of whole numbers") from None


@click.command("bench")
@click.argument("models", nargs=-1)
@options.model_files
@options.engines
@options.monitor
@click.option(
    "--sizes", default="", callback=_sizes, metavar="N,M", help="Sizes for the models whose data are simulated."
)
@options.sampling_to(core_count=1)
@click.option("--repeats", default=3, show_default=True, metavar="N", help="Runs of each engine on each model.")
@click.option("--warm", is_flag=True, help="Use the compile cache in the first run too: no cold time.")
@click.option("--against", type=Path, metavar="DIR", help="An earlier grid, to list regressions from.")
@click.option("--no-run", "stored", is_flag=True, help="Run nothing: judge the cells that --out holds.")
@options.scheduler
@options.output
def command(as_json: bool, **arguments: Any) -> None:
    """Time models x engines x repeats, and rank the runs that are right.

    With no MODELS, runs every bundled spec. An --out that holds an earlier grid is resumed.
    """
    from harness.api.bench import bench

    finish(bench(**arguments), as_json)
