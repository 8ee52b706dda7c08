"""The lint rules, and the registry of all rules, the emulator's included. registry.py says what a rule's module has."""

from gcnasm.rules.context import LintContext
from gcnasm.rules.registry import (
    Rule,
    Stage,
    all_rules,
    descriptions,
    rule_named,
    static_rule_named,
    static_rule_names,
)
from gcnasm.rules.runner import check

__all__ = [
    "LintContext",
    "Rule",
    "Stage",
    "all_rules",
    "check",
    "descriptions",
    "rule_named",
    "static_rule_named",
    "static_rule_names",
]
