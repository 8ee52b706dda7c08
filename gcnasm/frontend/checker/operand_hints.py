"""The words for an operand that does not fit: what its place takes, what it is, and how to make it fit."""

from collections.abc import Sequence

from gcnasm.diagnostics import join, plural
from gcnasm.frontend.names.brackets import IN_BRACKETS, one_register, read_bracketed
from gcnasm.frontend.operands import REGISTER_FILES, Arg
from gcnasm.isa import Isa, Role, Slot, Target, features_of, syntax

# What copies a register, by the letters of the files from which and to which it goes.
_MOVES = {
    ("s", "v"): "v_mov_b32",
    ("v", "s"): "v_readfirstlane_b32, if all lanes hold the same value",
    ("a", "v"): "v_accvgpr_read_b32",
    ("v", "a"): "v_accvgpr_write_b32",
}


def describe_slot(slot: Slot) -> str:
    """What a slot takes, as in "one VGPR or SGPR, or any constant"."""
    if slot.word:
        return slot.word
    if slot.takes == "i":
        return "a number"
    registers = _registers([letter for letter in slot.takes if letter in REGISTER_FILES], slot.dwords)
    if "i" in slot.takes or "l" in slot.takes:
        return f"{registers}, or any constant"
    if "c" in slot.takes:
        return f"{registers}, or an inline constant"
    return registers


def describe_operands(slots: Sequence[Slot]) -> str:
    """As in "2 operands: (1) one SGPR; (2) a number"."""
    if not slots:
        return "no operands"
    numbered = (f"({number}) {describe_slot(slot)}" for number, slot in enumerate(slots, 1))
    return f"{plural(len(slots), 'operand')}: {'; '.join(numbered)}"


def describe_given(arg: Arg) -> str | None:
    """What a register operand is, as in "v[2:3] is 2 VGPRs"."""
    if arg.kind not in REGISTER_FILES or not arg.dwords:
        return None
    if arg.half:
        return f"{arg.text} is half of one"
    return f"{arg.text} is {_registers([arg.kind], arg.dwords)}"


def describe_wrong_mask(arg: Arg, number: int, mnemonic: str, isa: Isa) -> str:
    """The message for a lane mask that is not as wide as the wave."""
    waves = "this kernel's waves" if isa.features.has_wave32 else f"waves on {isa.target.name}"
    wanted = _registers(["s"], isa.mask_dwords)
    return (
        f"operand {number} of {mnemonic} is a lane mask, and {waves} have {isa.wave_size} lanes: "
        f"it must be {wanted}, and {describe_given(arg)}"
    )


def hint_for_mask(arg: Arg, isa: Isa) -> str:
    own = own_mask(arg, isa)
    hint = f"write {own}" if own else f"name {_registers(['s'], isa.mask_dwords)}, from an even one on"
    other = isa.other_wave_size
    return f"{hint}; or {how_to_choose(other.wave_size)}" if other else hint


def how_to_choose(wave_size: int) -> str:
    directive = f".amdhsa_wavefront_size32 {int(wave_size == 32)}"
    return (
        f"build for wave{wave_size}, with `{directive}`, `wave={wave_size}` in a signature, or --wave-size {wave_size}"
    )


def own_mask(arg: Arg, isa: Isa) -> str | None:
    """A lane mask of the other wave size as this one writes it, if that takes no register that it did not have."""
    if arg.name in ("vcc", "vcc_lo"):
        return syntax.vcc_name(isa)
    if arg.name in ("exec", "exec_lo"):
        return "exec_lo" if isa.mask_dwords == 1 else "exec"
    if isa.mask_dwords == 1 and not arg.name and IN_BRACKETS.fullmatch(arg.text):
        return one_register("s", read_bracketed(arg.text).first)
    return None


def describe_first_register(arg: Arg) -> str:
    """The first register of an operand, with the source's name for it if it has one: `s_x (s5)`."""
    number = f"{arg.kind}{arg.first}"
    bracketed = IN_BRACKETS.search(arg.text)
    if bracketed and read_bracketed(bracketed[0]).symbols:
        return f"{read_bracketed(bracketed[0]).first} ({number})"
    return number


def _registers(letters: Sequence[str], dwords: int) -> str:
    if dwords == 1:
        return f"one {join((REGISTER_FILES[letter] for letter in letters), 'or')}"
    return f"{dwords} {join((f'{REGISTER_FILES[letter]}s' for letter in letters), 'or')}"


def hint_for_operand(arg: Arg, slot: Slot, target: Target) -> str | None:
    """How to get a value into the kind and width of register that a slot takes."""
    is_result = slot.access != "r"
    if arg.kind == "a" and not target.agprs:
        return f"{target.name} has no AGPRs: keep the value in a VGPR"
    if slot.word or slot.takes == "i":
        return None
    if arg.half and arg.kind in slot.takes:
        if features_of(target).has_true16:
            return "only a 16-bit operand that is not packed can be half of a VGPR: name the whole register"
        return f"{target.name} cannot name half of a VGPR: choose the half with op_sel or SDWA"
    if arg.kind in ("number", "symbolic"):
        if is_result:
            return "the result needs a register"
        only_inline = ": only -16 to 64 and a few floats fit here" if "c" in slot.takes else ""
        if arg.value == 0 and slot.field == "soffset" and features_of(target).has_wave32:
            return "write null, which reads as 0"
        return f"put the constant in a register first{only_inline}"
    if arg.kind not in REGISTER_FILES:
        return None
    if arg.kind in slot.takes:
        return _hint_for_width(arg, slot)
    letter = next((letter for letter in slot.takes if letter in REGISTER_FILES), "")
    move = _MOVES.get((letter, arg.kind) if is_result else (arg.kind, letter))
    if move is None or slot.role is Role.LANE_MASK:
        return None
    place = _registers([letter], slot.dwords)
    return (
        f"put the result in {place}, then copy it with {move}"
        if is_result
        else f"copy it to {place} first, with {move}"
    )


def _hint_for_width(arg: Arg, slot: Slot) -> str:
    if arg.dwords < slot.dwords:
        return f"it is {32 * slot.dwords} bits wide here: name a run of {_registers([arg.kind], slot.dwords)}"
    wanted = "one register" if slot.dwords == 1 else f"{slot.dwords} registers"
    return f"it is a {32 * slot.dwords}-bit operand: name only the {wanted} that you mean"
