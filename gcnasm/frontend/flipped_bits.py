"""`flip_bits:MASK`, a modifier of gcnasm's own for bits of an encoding that LLVM's syntax cannot set.

clang is given the instruction without it, after a label whose name holds the mask. The assembler's driver finds those
labels in clang's output, and inverts the bits there.
"""

import re
from typing import NamedTuple

from gcnasm.frontend.statements import FlatProgram, Kind, Statement

MODIFIER = "flip_bits:"
_WRITTEN = re.compile(rf"\s+{MODIFIER}(?P<mask>\S*)")
_MASK = re.compile(r"0x[0-9a-f]{1,40}", re.I)
_LABEL = re.compile(r"(?P<name>\.Lflip_bits\.\d+\.(?P<mask>0x[0-9a-f]{1,40})):")


class Flip(NamedTuple):
    """The bits to invert in one instruction."""

    position: int  # of the label's statement, which the instruction follows
    mask: int
    keeps_text: bool = True  # the instruction must read the same afterwards


def label_flips(program: FlatProgram) -> None:
    """Takes each of these modifiers off its instruction, and puts a label before the instruction."""
    if not any(MODIFIER in statement.text for statement in program.statements):
        return
    statements: list[Statement] = []
    for statement in program.statements:
        modifier = _WRITTEN.search(statement.text) if statement.kind is Kind.INSTRUCTION else None
        if modifier is None:
            statements.append(statement)
            continue
        mask = modifier["mask"]
        if _MASK.fullmatch(mask):
            label = f".Lflip_bits.{len(statements)}.{mask.lower()}:"
            statements.append(statement._replace(kind=Kind.LABEL, text=label))
        else:
            message = "flip_bits takes a hexadecimal number of up to 160 bits, as in flip_bits:0x6000"
            program.findings.append(statement.finding("syntax", message, at="flip_bits"))
        statements.append(statement._replace(text=_WRITTEN.sub("", statement.text, count=1)))
    program.statements = statements


def flips_of(program: FlatProgram) -> dict[str, Flip]:
    """The flips that a program asks for, by the names of their labels."""
    flips = {}
    for position, statement in enumerate(program.statements):
        if statement.kind is Kind.LABEL and (label := _LABEL.fullmatch(statement.text)):
            flips[label["name"]] = Flip(position, int(label["mask"], 16))
    return flips
