from dataclasses import asdict

import click

from harness.cli import options
from harness.cli.outcome import show


@click.group("engines", invoke_without_command=True)
@options.as_json
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the engines, or install native ones."""
    if context.invoked_subcommand:
        return
    from tabulate import tabulate

    from harness.run.inventory import inventory

    listings = inventory()
    rows = [(one.name, one.state, one.version, one.advice or ", ".join(one.settings)) for one in listings]
    table = tabulate(rows, ("Engine", "State", "Version", "Settings, or how to get it"), disable_numparse=True)
    show({"engines": {one.name: asdict(one) for one in listings}}, table, as_json)


@command.command()
@click.argument("names", nargs=-1, required=True)
@options.as_json
def install(names: tuple[str, ...], as_json: bool) -> None:
    """Fetch engines, or 'all', from conda-forge into your data folder."""
    from harness.api.engines import install

    outcomes = install(*names)
    show({"engines": outcomes}, "\n".join(f"{name}: {text}" for name, text in outcomes.items()), as_json)
