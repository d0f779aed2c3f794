from typing import Any

import click

from harness.cli import options
from harness.cli.outcome import finish


@click.command("calibrate")
@click.argument("model")
@options.data
@options.dialect
@options.engines
@options.monitor
@click.option("--simulations", default=100, show_default=True, metavar="N", help="Data sets to simulate.")
@options.sampling_to(400)
@options.scheduler
@options.output
def command(as_json: bool, **arguments: Any) -> None:
    """Test engines by simulation-based calibration.

    MODEL needs proper priors. Its data supply the sizes and the covariates.
    """
    from harness.api.calibrate import calibrate

    finish(calibrate(**arguments), as_json)
