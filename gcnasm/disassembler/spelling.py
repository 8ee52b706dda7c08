"""For each instruction, a line that assembles to its very bytes. clang is asked what the printer's text gives."""

from collections.abc import Iterable, Mapping

from gcnasm.assembler import build
from gcnasm.codeobject.elf import Elf
from gcnasm.disassembler.items import long_directive
from gcnasm.frontend import Options, Source, expand
from gcnasm.frontend.flipped_bits import MODIFIER
from gcnasm.isa import Instruction, Target, decoder_for, format_instruction
from gcnasm.isa.immediates import explain_wait

# Each text that clang is asked about has one line, then a line that pads it to a slot of a fixed size.
_SLOT_SIZE = 32
_LINES_PER_SLOT = 2


def spell(instructions: Iterable[Instruction], target: Target) -> dict[Instruction, str]:
    """The line for each instruction.

    Bits that its text does not show go in `flip_bits:`. What clang refuses is left as words, with its text beside.
    """
    texts = {inst: format_instruction(inst, target) for inst in instructions}
    assembled: dict[Instruction, Instruction | None] = {}
    for wave_size in {inst.form.wave_size for inst in texts}:
        of_this_size = {inst: text for inst, text in texts.items() if inst.form.wave_size == wave_size}
        assembled |= assemble_each(of_this_size, target, wave_size)
    lines = {}
    for inst, text in texts.items():
        again = assembled.get(inst)
        if again and again.bits == inst.bits:
            meaning = explain_wait(inst, target)
            lines[inst] = f"{text} // {meaning}" if meaning else text
        elif again and again.size == inst.size and format_instruction(again, target) == text:
            lines[inst] = f"{text} {MODIFIER}{again.bits ^ inst.bits:#x}"
        else:
            lines[inst] = f"{long_directive(inst.bits.to_bytes(inst.size, 'little'))} // {text}"
    return lines


def assemble_each(
    texts: Mapping[Instruction, str], target: Target, wave_size: int | None = None
) -> dict[Instruction, Instruction | None]:
    """What clang makes of each text, decoded. The texts that it refuses are left out, and the rest tried again."""
    candidates = list(texts)
    while candidates:
        source = Source("<disassembly>", "".join(f"{texts[inst]}\n.balign {_SLOT_SIZE}\n" for inst in candidates))
        result = build(expand(source, target, Options(wave_size=wave_size)), link=False, checked=False)
        if result.data:
            data = next(section.data for section in Elf(result.data, source.name).sections if section.name == ".text")
            decoder = decoder_for(target, wave_size)
            return {inst: decoder.decode(data, _SLOT_SIZE * slot) for slot, inst in enumerate(candidates)}
        refused_slots = {(finding.line - 1) // _LINES_PER_SLOT for finding in result.findings if finding.line}
        if not refused_slots:
            break
        candidates = [inst for slot, inst in enumerate(candidates) if slot not in refused_slots]
    return {}
