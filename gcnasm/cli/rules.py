"""gcnasm rules"""

import click

from gcnasm.api.settings import Settings
from gcnasm.cli.options import completer
from gcnasm.cli.output import say, show_table
from gcnasm.rules import descriptions


@click.command("rules")
@click.argument("name", required=False, shell_complete=completer(descriptions))
def command(name: str | None) -> None:
    """List the lint rules, or explain one.

    \b
    Example:
      gcnasm rules missing-wait
    """
    for chosen in sorted(Settings.of(select=name).select):
        say(descriptions()[chosen])
    if not name:
        show_table(("rule", "finds"), [(rule, text.split("\n")[0]) for rule, text in descriptions().items()])
