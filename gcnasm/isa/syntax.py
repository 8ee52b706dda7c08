"""What LLVM's assembler allows and demands in a written instruction, beyond the operands in a form's row.

The instruction checker works from these. Most have their source in LLVM's AMDGPUAsmParser.cpp.
"""

import re
from collections.abc import Collection, Sequence

from gcnasm.isa.isa import Isa
from gcnasm.isa.operations import Trait
from gcnasm.isa.tables import Form, Slot
from gcnasm.isa.targets import Target

# The modifiers that are a bare word, with no value.
FLAG_MODIFIERS = frozenset(
    "glc slc dlc scc sc0 sc1 nt nv lds tfe gds offen idxen addr64 clamp high row_mirror row_half_mirror".split()
)
# The modifiers that have another name in the tables.
MODIFIER_SYNONYMS = {"mul": "omod", "div": "omod", "dfmt": "format", "nfmt": "format", "inst_offset": "offset"}
# It matches the start of a global load, store or atomic.
GLOBAL_ACCESS = re.compile("global_", re.I | re.A)
DUAL_PREFIX = "v_dual_"  # of each operation in a VOPD instruction
# It matches the start of most mnemonics, and of few macros' names.
LIKE_A_MNEMONIC = re.compile(r"(?:[sv]|ds|t?buffer|flat|global|scratch|image)_")

_CHOOSING_MODIFIERS = frozenset(("offen", "idxen", "lds", "tfe"))  # a form that lists one is the form that has it
_NOT_DPP_CONTROLS = frozenset(("row_mask", "bank_mask", "bound_ctrl", "fi", "clamp", "omod", "op_sel"))
_64_BIT_SHIFTS = ("v_lshlrev_b64", "v_lshrrev_b64", "v_ashrrev_i64")
_FLOAT_TYPE = re.compile(r"2?(b?f16|f32|f64)")
# LLVM gives some operands a float's type only so that they take its modifiers, or its width. These are the instructions
# that move bits, and the sources that are an exponent, a mask of classes or several small floats.
_MOVES_BITS = re.compile(r"(?!.*f(16|32|64))|v_pack_")
_LAST_SOURCE_IS_INTEGER = re.compile(r"v_ldexp_|v_cmpx?_class_")
_FIRST_SOURCE_IS_BITS = re.compile(r"v_cvt_.*_[bf][fp][468](_|$)(?!.*f(16|32))")


def answers_to_suffix(form: Form, suffix: str) -> bool:
    """Whether a mnemonic with this suffix, such as `e64`, can mean the form. With no suffix it can mean any."""
    if not suffix:
        return True
    if form.suffix:
        return suffix == form.suffix or (suffix == "dpp" and form.suffix == "e64_dpp")
    if form.is_sdwa:
        return suffix == "sdwa"
    if form.is_dpp:
        return suffix == "dpp"
    if form.encoding in ("VOP3", "VOP3P", "VINTERP"):
        return suffix == "e64"
    return suffix == "e32"


def surely_answers_to_suffix(form: Form, suffix: str) -> bool:
    """The same, without the case that holds only for some instructions: `dpp` for a form that is `e64_dpp`."""
    return answers_to_suffix(form, suffix) and not (suffix == "dpp" and form.suffix == "e64_dpp")


def is_general_form(form: Form) -> bool:
    """Whether it is the `e64` form of an instruction that has shorter ones, which take fewer kinds of operand."""
    return form.suffix == "e64"


def is_plain_form(form: Form) -> bool:
    """Whether it is not the SDWA or DPP variant of an instruction."""
    return form.suffix in ("", "e32", "e64")


def has_own_syntax(form: Form) -> bool:
    """Whether it is written in ways that its row does not tell, such as `vmcnt(0)` or `attr0.x`."""
    return form.has_free_operands or form.encoding in ("SOPP", "LDSDIR") or form.mnemonic.startswith("v_interp")


def slots_without_optional(form: Form) -> Sequence[Slot]:
    """The operands that are left without the one that need not be written: vcc, or the offset of a scalar load."""
    if form.encoding.startswith("VOPC") or form.operation.name == "v_cndmask_b32":
        return [slot for slot in form.slots if slot.word != "vcc"]
    if form.encoding == "SMEM" and "i" in form.slots[-1].takes:
        return form.slots[:-1]
    return form.slots


def missing_modifiers(form: Form, written: Collection[str]) -> frozenset[str]:
    """The modifiers without which an instruction is not in this form, and that are not written."""
    return _CHOOSING_MODIFIERS.intersection(form.modifiers).difference(written)


def lacks_dpp_control(form: Form, written: Collection[str]) -> bool:
    """Whether it is a DPP form, and none of the written modifiers says which lanes to read."""
    return form.is_dpp and (form.modifiers - _NOT_DPP_CONTROLS).isdisjoint(written)


def vcc_name(isa: Isa) -> str:
    """How vcc is written where it is a lane mask."""
    return "vcc_lo" if isa.mask_dwords == 1 else "vcc"


def has_unlisted_width(form: Form) -> bool:
    """Whether its register operands may have other widths than its row gives."""
    if form.mnemonic.endswith("f8f6f4"):  # the width depends on the formats that cbsz and blgp choose
        return True
    return "_gws_" in form.mnemonic  # LLVM lists a pair, only to have it aligned


def dual_form(isa: Isa, mnemonic: str, place: int) -> Form | None:
    """The form of a mnemonic as the first (0) or the second (1) operation of a VOPD instruction."""
    encoding = ("VOPD_X", "VOPD_Y")[place]
    return next((form for form in isa.table.forms(mnemonic) if form.encoding == encoding), None)


def float_type(form: Form, position: int) -> str | None:
    """The float as which an instruction reads the operand at a position, such as `f16`; None if it reads none."""
    slot = form.slots[position]
    match = _FLOAT_TYPE.fullmatch(slot.type)
    if not match or slot.access != "r" or _MOVES_BITS.match(form.mnemonic):
        return None
    is_integer = position == len(form.slots) - 1 and _LAST_SOURCE_IS_INTEGER.match(form.mnemonic)
    is_small_floats = position == 1 and _FIRST_SOURCE_IS_BITS.match(form.mnemonic)
    return None if is_integer or is_small_floats else match[1]


def has_float_source_modifiers(form: Form) -> bool:
    """Whether its encoding has bits with which `-v1` and `|v1|` can be written, for the sources that are floats."""
    if form.selects_halves:
        return form.operation.has(Trait.MIXED)
    return form.encoding.startswith("VOP3") or form.is_sdwa or form.is_dpp


def offset_range(form: Form, target: Target) -> range | None:
    """The values that `offset:` may have, or None if they are not tabled."""
    if form.encoding not in target.offsets:
        return None
    lowest, highest = target.offsets[form.encoding]
    return range(lowest, highest + 1)


def constant_bus_limit(form: Form, target: Target) -> int | None:
    """How many SGPRs and literals an instruction may read, or None if the constant bus does not limit it."""
    if not form.encoding.startswith("VOP"):
        return None
    return 1 if form.operation.name in _64_BIT_SHIFTS else target.constant_bus


def bypasses_constant_bus(form: Form, register_name: str) -> bool:
    """Whether an instruction reads this special register without the constant bus."""
    return register_name == "null" or (register_name == "m0" and form.operation.name == "v_writelane_b32")


def register_count(letter: str, target: Target) -> int:
    """How many registers with the letter `v`, `a` or `s` a wave can name."""
    if letter == "v":
        return target.vgprs
    return target.agprs if letter == "a" else target.sgprs


def register_alignment(letter: str, dwords: int, *, aligned_vgprs: bool) -> int:
    """The number of which the first in a run of registers must be a multiple."""
    if dwords <= 1:
        return 1
    if letter == "s":
        return 2 if dwords == 2 else 4
    return 2 if aligned_vgprs else 1


def global_address_position(name: str, operand_count: int) -> int:
    """Which operand of a global access is its VGPR address: the second if it has a result, and otherwise the first."""
    is_returning_atomic = operand_count == 4
    is_load = "load" in name and operand_count == 3
    return 1 if is_returning_atomic or is_load else 0
