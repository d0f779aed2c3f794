from typing import Any

import click

from harness.cli import options
from harness.cli.outcome import finish


@click.command("boxcox")
@options.engines
@options.sampling
@options.output
def command(as_json: bool, **arguments: Any) -> None:
    """Fit one SAS model on every engine, and explain why six published ports of it disagreed."""
    from harness.api.study_boxcox import study_boxcox

    finish(study_boxcox(**arguments), as_json)
