import click

from harness.cli import options
from harness.cli.outcome import show


@click.command("specs")
@click.option("--tag", "tags", multiple=True, help="List only the specs with this tag. May be repeated.")
@options.as_json
def command(tags: tuple[str, ...], as_json: bool) -> None:
    """List the bundled specs. One with a size takes another, as in logistic:size=500."""
    from tabulate import tabulate

    from harness.api.specs import catalogue

    specs = catalogue(tags)
    rows = [(name, str(s["size"] or ""), ", ".join(s["tags"]), s["description"]) for name, s in specs.items()]
    widths = [None, None, 26, 56] if rows else None
    table = tabulate(rows, ("Spec", "Size", "Tags", "Description"), maxcolwidths=widths, disable_numparse=bool(rows))
    show({"specs": specs}, table, as_json)
