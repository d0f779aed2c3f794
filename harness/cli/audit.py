from pathlib import Path
from typing import Any

import click

from harness.cli import options
from harness.cli.outcome import finish, say


@click.command("audit")
@click.argument("model")
@click.argument("ports", nargs=-1, type=Path)
@options.model_files
@click.option(
    "--declare",
    multiple=True,
    metavar="NAME=EXPR",
    help="A parameter of the ports in the model's terms, such as 'sd=sqrt(s2)'. May be repeated.",
)
@options.monitor
@click.option("--impact/--no-impact", default=True, help="Sample the model, to say how far a differing port moves it.")
@click.option("--ess", type=float, metavar="N", help="The bulk ESS of that sample.  [default: 10000]")
@click.option("--max-seconds", type=float, metavar="N", help="The budget of that sample.  [default: 30]")
@options.seed
@options.cores
@click.option("--out", type=Path, metavar="DIR", help="A new or empty folder for reports and logs.")
@options.as_json
def command(as_json: bool, **given: Any) -> None:
    """Say whether each port is the same model, and if not, where it differs.

    A port is a .stan, BUGS or .sas file, a .py file that defines log_density(params, data) or a PyMC
    model(data), or an .R file that defines log_density(params, data). Ports are code, and are run.
    """
    from harness.api.audit import audit

    result = audit(**{name: value for name, value in given.items() if value is not None})
    for message in result.errors:
        say(message, err=True)
    finish(result, as_json)
