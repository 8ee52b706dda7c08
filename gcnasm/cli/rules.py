"""gcnasm rules"""

import click

from gcnasm.cli.options import completer
from gcnasm.cli.output import say, show_table
from gcnasm.rules import descriptions, rule_named


@click.command("rules")
@click.argument("name", required=False, shell_complete=completer(descriptions))
def command(name: str | None) -> None:
    """List the rules of lint and of the emulator, or explain one.

    \b
    Example:
      gcnasm rules missing-wait
    """
    names = {part.strip() for part in (name or "").split(",")} - {""}
    for rule in [rule_named(chosen) for chosen in sorted(names)]:
        say(rule.page)
    if not name:
        show_table(("rule", "finds"), [(rule, text.split("\n")[0]) for rule, text in descriptions().items()])
