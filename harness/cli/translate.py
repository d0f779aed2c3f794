from typing import Any

import click

from harness.cli import options
from harness.cli.outcome import show


@click.command("translate")
@click.argument("model")
@click.option("--to", required=True, metavar="ENGINE", help="An engine with any settings, or 'sas'.")
@options.model_files
@options.output
def command(as_json: bool, **arguments: Any) -> None:
    """Write a program that runs without the harness."""
    from harness.api.translate import translate

    written = translate(**arguments)
    result = {"main": str(written.main), "files": list(map(str, written.files)), "notes": written.notes}
    show(result, str(written), as_json)
