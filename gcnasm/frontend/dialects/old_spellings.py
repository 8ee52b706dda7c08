"""Rewrites spellings that older assemblers took, and that clang 22 does not."""

import re

from gcnasm.frontend.operands import arguments, operands_of
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.isa import TRIPLE, Target, syntax

_INSTRUCTION = Kind.INSTRUCTION  # reading a member of an enum is slow, and this is read for each statement
_OLD_TRIPLE = "amdgcn--amdhsa"
_OLD_VERSION = re.compile(r"\.amdhsa_code_object_version\s+[23]")
# A name in the metadata that LLVM would now take for a boolean or a number, even in quotes.
_NAME_UNLIKE_TEXT = re.compile(
    r"(?P<key>\.(?:name|symbol|type_name)\s*:\s*)"
    r"""(?P<value>['"]?(?:y|n|yes|no|on|off|true|false|inf|nan|\d+)['"]?\s*(?:[,}]|$))""",
    re.I,
)


def modernise_spellings(program: FlatProgram) -> None:
    """Rewrites a program's statements in place."""
    statements = program.statements
    for position, statement in enumerate(statements):
        if statement.kind is _INSTRUCTION:
            if syntax.GLOBAL_ACCESS.match(statement.text) and _may_have_scalar_base(statement.text):
                statements[position] = _with_single_vgpr_offset(statement)
        elif statement.kind is Kind.RAW:
            statements[position] = statement._replace(text=_modern_metadata(statement.text, program.target))
        elif _OLD_VERSION.fullmatch(statement.text):
            statements[position] = statement._replace(text=".amdhsa_code_object_version 5")


def _modern_metadata(line: str, target: Target) -> str:
    """A line of metadata, with its names marked as text, and its target as LLVM now writes it."""
    line = _NAME_UNLIKE_TEXT.sub(r"\g<key>!str \g<value>", line)
    has_empty_environment = "amdhsa--" in line
    line = line.replace(_OLD_TRIPLE, TRIPLE if has_empty_environment else f"{TRIPLE}-")
    if "amdhsa.target" in line:
        for early_version in target.withdrawn:
            line = line.replace(early_version, target.name)
    return line


def _may_have_scalar_base(text: str) -> bool:
    """A quick test that a global access does not have `off` in the place of its base."""
    return "off" not in text.replace("offset", "")


def _with_single_vgpr_offset(statement: Statement) -> Statement:
    """A global access with one VGPR beside its scalar base. Assemblers of 2019 took a pair, and used its low half."""
    operands = operands_of(arguments(statement))
    if len(operands) < 2 or operands[-1].kind != "s":
        return statement
    position = syntax.global_address_position(statement.head, len(operands))
    pair = operands[position]
    if pair.kind != "v" or pair.dwords != 2:
        return statement
    text = statement.text
    search_from = len(statement.head)
    for earlier in operands[:position]:
        search_from = text.index(earlier.text, search_from) + len(earlier.text)
    start = text.index(pair.text, search_from)
    low_half = pair.text.partition(":")[0] + "]"
    return statement._replace(text=text[:start] + low_half + text[start + len(pair.text) :])
