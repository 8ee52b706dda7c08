"""For each instruction, a line that assembles to its very bytes. clang is asked what the printer's text gives."""

from collections.abc import Iterable, Mapping

from gcnasm.assembler import build
from gcnasm.codeobject.elf import Elf
from gcnasm.frontend import Options, Source, expand
from gcnasm.frontend.flipped_bits import MODIFIER
from gcnasm.isa import Instruction, Target, decoder_for, format_instruction

_SLOT = 32  # bytes for each instruction on trial


def spell(instructions: Iterable[Instruction], target: Target) -> dict[Instruction, str]:
    """Bits that the text does not show go in `flip_bits:`. What clang refuses is left as words, with its text beside."""
    texts = {inst: format_instruction(inst, target) for inst in instructions}
    assembled = assemble_each(texts, target)
    lines = {}
    for inst, text in texts.items():
        result = assembled.get(inst)
        if result and result.bits == inst.bits:
            lines[inst] = text
        elif result and result.size == inst.size and format_instruction(result, target) == text:
            lines[inst] = f"{text} {MODIFIER}{result.bits ^ inst.bits:#x}"
        else:
            lines[inst] = f"{words_of(inst.bits.to_bytes(inst.size, 'little'))} // {text}"
    return lines


def words_of(data: bytes | memoryview) -> str:
    words = (int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4))
    return f".long {', '.join(f'{word:#010x}' for word in words)}"


def assemble_each(texts: Mapping[Instruction, str], target: Target) -> dict[Instruction, Instruction | None]:
    """What each text that clang takes comes to."""
    on_trial = list(texts)
    while on_trial:
        source = Source("<disassembly>", "".join(f"{texts[inst]}\n.balign {_SLOT}\n" for inst in on_trial))
        result = build(expand(source, target, Options()), link=False, checked=False)
        if result.data:
            data = next(section.data for section in Elf(result.data, source.name).sections if section.name == ".text")
            return {inst: decoder_for(target).decode(data, _SLOT * at) for at, inst in enumerate(on_trial)}
        refused = {(finding.line - 1) // 2 for finding in result.findings if finding.line}
        on_trial = [inst for at, inst in enumerate(on_trial) if at not in refused] if refused else []
    return {}
