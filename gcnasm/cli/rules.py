"""`gcnasm rules` lists and explains the rules."""

import click

from gcnasm.cli.options import completer
from gcnasm.cli.output import say, show_table
from gcnasm.rules.registry import descriptions, rule_named


@click.command("rules")
@click.argument("name", required=False, shell_complete=completer(descriptions))
def command(name: str | None) -> None:
    """List the rules of lint and of the emulator, or explain one.

    \b
    Example:
      gcnasm rules missing-wait
    """
    if not name:
        show_table(("rule", "finds"), [(rule, page.splitlines()[0]) for rule, page in descriptions().items()])
        return
    names = {part.strip() for part in name.split(",") if part.strip()}
    rules = [rule_named(chosen) for chosen in sorted(names)]  # all are looked up before any is printed
    for rule in rules:
        say(rule.page)
