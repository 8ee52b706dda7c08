"""`flip_bits:MASK`, a modifier of gcnasm's own for bits of an encoding that LLVM's syntax cannot set.

clang is given the instruction without it, after a label whose name holds the mask. The assembler's driver finds those
labels in clang's output, and inverts the bits there.
"""

import re
from typing import NamedTuple

from gcnasm.frontend.statements import FlatProgram, Kind, Statement

MODIFIER = "flip_bits:"
_WRITTEN = re.compile(rf"\s+{MODIFIER}(\S*)")
_MASK = re.compile(r"0x[0-9a-f]{1,32}", re.I)
_LABEL = re.compile(r"\.Lflip_bits\.\d+\.(0x[0-9a-f]{1,32})")


class Flip(NamedTuple):
    """`position` is that of the label's statement, which the instruction follows."""

    position: int
    mask: int


def label_flips(program: FlatProgram) -> None:
    """Puts a label in place of each of these modifiers."""
    if not any(MODIFIER in statement.text for statement in program.statements):
        return
    statements: list[Statement] = []
    for statement in program.statements:
        if statement.kind is Kind.INSTRUCTION and (written := _WRITTEN.search(statement.text)):
            if _MASK.fullmatch(written[1]):
                label = f".Lflip_bits.{len(statements)}.{written[1].lower()}:"
                statements.append(statement._replace(kind=Kind.LABEL, text=label))
            else:
                message = "flip_bits takes a hexadecimal number of up to 128 bits, as in flip_bits:0x6000"
                program.findings.append(statement.finding("syntax", message, at="flip_bits"))
            statement = statement._replace(text=_WRITTEN.sub("", statement.text, count=1))
        statements.append(statement)
    program.statements = statements


def flips_of(program: FlatProgram) -> dict[str, Flip]:
    """The flips that a program asks for, by the names of their labels."""
    return {
        match[0]: Flip(position, int(match[1], 16))
        for position, statement in enumerate(program.statements)
        if statement.kind is Kind.LABEL and (match := _LABEL.fullmatch(statement.text[:-1]))
    }
