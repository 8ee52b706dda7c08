"""Assembles the VOPD instructions whose two operations read one VGPR through one port.

gfx12 allows that (RDNA4 manual 7.8), and later compilers emit it, but clang 22 refuses it as a bank conflict. So clang
is given the neighbouring VGPR for the second operation, and the lowest bit of that number is inverted afterwards.
"""

from gcnasm.assembler.listing import Listing
from gcnasm.frontend import FlatProgram, Kind
from gcnasm.frontend.checker.dual import written_operations
from gcnasm.frontend.flipped_bits import Flip
from gcnasm.frontend.statements import DUAL_SEPARATOR
from gcnasm.isa import features_of
from gcnasm.isa.dual import shared_sources


def disguise_shared_sources(listing: Listing, program: FlatProgram) -> dict[str, Flip]:
    """Rewrites those lines of a listing, each behind a label. Gives the flips that undo that, by their labels."""
    flips: dict[str, Flip] = {}
    if not features_of(program.target).dual_can_share_sources:
        return flips
    for index, position in enumerate(listing.owners):
        if position is None or DUAL_SEPARATOR not in listing.lines[index]:
            continue
        statement = program.statements[position]
        isa = program.isa_at(position)
        operations = written_operations(statement, isa) if statement.kind is Kind.INSTRUCTION else None
        shared = shared_sources(*operations) if operations else []
        if operations and shared:
            y = operations[1]
            texts = [operand.text for operand in y.operands]
            mask = 0
            for source in shared:
                texts[source] = f"v{(y.operands[source].vgpr or 0) ^ 1}"
                mask |= 1 << isa.encodings[y.form.encoding].fields[y.form.slots[source].field].low
            label = f".Lshared_source.{position}"
            first, second = statement.parts
            listing.lines[index] = f"{label}: {first.text} {DUAL_SEPARATOR} {second.head} {', '.join(texts)}"
            flips[label] = Flip(position, mask, keeps_text=False)
    return flips
