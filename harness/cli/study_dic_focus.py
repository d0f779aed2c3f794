from typing import Any

import click

from harness.cli import options
from harness.cli.outcome import finish


@click.command("dic-focus")
@options.engines
@options.sampling
@options.output
def command(as_json: bool, **arguments: Any) -> None:
    """Show that the DIC which BUGS prints cannot see a trend among groups, and that the marginal DIC can."""
    from harness.api.study_dic_focus import study_dic_focus

    finish(study_dic_focus(**arguments), as_json)
