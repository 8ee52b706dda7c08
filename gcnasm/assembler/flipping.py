"""Carries out `flip_bits:` on the object that clang made. See frontend/flipped_bits.py."""

from collections.abc import Mapping
from pathlib import Path

from gcnasm.codeobject.elf import Elf
from gcnasm.frontend import FlatProgram, StatementFinding
from gcnasm.frontend.flipped_bits import Flip
from gcnasm.isa import Isa

_LONGEST_INSTRUCTION = 20  # bytes


def flip_bits(path: Path, flips: Mapping[str, Flip], program: FlatProgram) -> list[StatementFinding]:
    """Rewrites an object file. It gives an error for each flip that would change what the source shows."""
    original = path.read_bytes()
    data = bytearray(original)
    elf = Elf(original, "the code object")
    errors = []
    for symbol in elf.symbols():
        flip = flips.get(symbol.name)
        if flip is None:
            continue
        section = elf.sections[symbol.section]
        code = bytes(section.contents.part(symbol.address, _LONGEST_INSTRUCTION))
        flipped = _flipped(code, flip, program.isa_at(flip.position))
        if flipped is None:
            errors.append(_refusal(flip, program))
        else:
            start = section.file_offset + symbol.address
            data[start : start + len(flipped)] = flipped
    path.write_bytes(data)
    return errors


def _flipped(code: bytes, flip: Flip, isa: Isa) -> bytes | None:
    """The first instruction in some code with these bits inverted, or None if that would change a text that must stay."""
    before = isa.decoder.decode(code)
    if before is None or flip.mask.bit_length() > 8 * before.size:
        return None
    flipped = (before.bits ^ flip.mask).to_bytes(before.size, "little")
    after = isa.decoder.decode(flipped)
    if after is None or (flip.keeps_text and isa.format(after) != isa.format(before)):
        return None
    return flipped


def _refusal(flip: Flip, program: FlatProgram) -> StatementFinding:
    instruction = program.statements[min(flip.position + 1, len(program.statements) - 1)]
    message = f"flip_bits:{flip.mask:#x} would change what this instruction says"
    hint = "delete it: it is only for bits that no operand or modifier shows"
    return StatementFinding(flip.position, instruction.finding("unsupported-modifier", message, hint))
