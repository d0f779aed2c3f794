from pathlib import Path

import click

from harness.cli import options
from harness.cli.outcome import finish


@click.command("report")
@click.argument("folder", type=Path, metavar="DIR")
@options.as_json
def command(folder: Path, as_json: bool) -> None:
    """Write the reports again from a stored run.

    DIR may have been moved, and no engine is needed. The exit status is that of the run.
    """
    from harness.api.report import report

    finish(report(folder), as_json)
