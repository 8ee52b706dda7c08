"""Carries out `flip_bits:` on the object that clang made. See frontend/flipped_bits.py."""

from collections.abc import Mapping
from pathlib import Path

from gcnasm.codeobject.elf import Elf
from gcnasm.frontend import FlatProgram, Objection
from gcnasm.frontend.flipped_bits import Flip
from gcnasm.isa import Target, decoder_for, format_instruction, isa_of

_LONGEST_INSTRUCTION = 16  # bytes


def flip_bits(path: Path, flips: Mapping[str, Flip], program: FlatProgram) -> list[Objection]:
    """Rewrites the file. It objects where the result would no longer be the instruction that the source shows."""
    original = path.read_bytes()
    data = bytearray(original)
    elf = Elf(original, "the code object")
    objections = []
    for symbol in elf.symbols():
        if (flip := flips.get(symbol.name)) is None:
            continue
        section = elf.sections[symbol.section]
        flipped = _flipped(
            bytes(section.contents.part(symbol.address, _LONGEST_INSTRUCTION)), flip.mask, program.target
        )
        if flipped is None:
            statement = program.statements[min(flip.position + 1, len(program.statements) - 1)]
            message = f"flip_bits:{flip.mask:#x} would change what this instruction says"
            hint = "delete it: it is only for bits that no operand or modifier shows, on gfx8, gfx9 and CDNA"
            objections.append(Objection(flip.position, statement.finding("unsupported-modifier", message, hint)))
        else:
            start = section.file_offset + symbol.address
            data[start : start + len(flipped)] = flipped
    path.write_bytes(data)
    return objections


def _flipped(code: bytes, mask: int, target: Target) -> bytes | None:
    """The first instruction in some code with these bits inverted, or None if its text would differ then."""
    if not isa_of(target).can_decode:
        return None
    decoder = decoder_for(target)
    before = decoder.decode(code)
    if before is None or mask >> (8 * before.size):
        return None
    flipped = (before.bits ^ mask).to_bytes(before.size, "little")
    after = decoder.decode(flipped)
    return flipped if after and format_instruction(after, target) == format_instruction(before, target) else None
