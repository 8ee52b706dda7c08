"""Which bits of an instruction's sources show in which bits of its result. It is part of the policy in undefined.py.

Compilers keep bytes and halves in registers whose other bits are undefined, and then shift, mask and pack them. A
`Routing` says where each bit goes. Lint follows it by the bit, and the emulator's checks by the byte.
While one is being made, its values are those of bit_sets.py.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gcnasm.analysis.bit_sets import (
    Bits,
    bitwise,
    carried,
    mixed,
    part,
    resized,
    shifted_left,
    shifted_right,
    shifted_right_with_sign,
    union,
)
from gcnasm.analysis.source_bits import HIGH_HALF, LOW_HALF, SDWA_SELECTS, Control, Input, Known, SourceBits, sources_of
from gcnasm.isa import BitField, Form, Half, Instruction, Isa, Role, Trait, Unit
from gcnasm.isa import registers as reg

ALL_BITS = 0xFFFFFFFF  # of a register

_SDWA_EXTENDS_SIGN = 1
_SDWA_KEEPS_REST = 2
_OP_SEL_OF_RESULT = BitField(3)


class Routing(NamedTuple):
    """Where the bits of an instruction's sources go."""

    inputs: tuple[Input, ...]
    bits: tuple[int, ...]  # for each bit of the result, which has one or two dwords, the input bits that show there

    def reached(self, bits: Mapping[int, int]) -> int:
        """The bits of the result in which some bits of some registers show, as far as that is known with no values."""
        given = 0
        for number, (register, control) in enumerate(self.inputs):
            if control is None or control.is_likely:
                given |= bits.get(register, 0) << (32 * number)
        return sum(1 << position for position, shown in enumerate(self.bits) if shown & given)

    def bytes_reached(self, number: int, byte: int) -> int:
        """The bytes of the result, with a bit for each, in which one byte of an input shows."""
        given = 0xFF << (32 * number + 8 * byte)
        starts = range(0, len(self.bits), 8)
        return sum(1 << (start // 8) for start in starts if union(self.bits[start : start + 8]) & given)

    def bytes_straddling(self, number: int, byte: int) -> int:
        """Those that a shift has put together from the end of one byte of an input and the start of the next."""
        if byte == 3:
            return 0
        of_input = ALL_BITS << (32 * number)
        both = self.bytes_reached(number, byte) & self.bytes_reached(number, byte + 1)
        for position, shown in enumerate(self.bits):
            if (shown & of_input).bit_count() > 1:
                both &= ~(1 << (position // 8))
        return both


def routing(inst: Instruction, isa: Isa, known: Known | None = None) -> Routing | None:
    """None if any bit of a source may show in any bit of the result."""
    router = _Router(inst, isa, known or {})
    bits = router.result()
    return None if bits is None else Routing(tuple(router.inputs), tuple(bits))


def moves_bits(inst: Instruction) -> bool:
    """Whether it only moves, masks or packs its sources, so that an undefined one need not be a mistake."""
    name = inst.operation.name
    if name in _COUNTED_BY:
        return all(not operand.mask for operand in sources_of(inst)[_COUNTED_BY[name]])
    return name in _PACKING or inst.operation.has(Trait.PACKED)


def may_keep_part(form: Form) -> bool:
    """Whether it can leave some bits of its result as they were. The tables do not always count that as a read."""
    if not form.slots or "w" not in form.slots[0].access or "v" not in form.slots[0].takes or form.is_dpp:
        return False
    chooses_part = "dst_unused" in form.modifiers or ("op_sel" in form.modifiers and not form.selects_halves)
    return chooses_part or form.slots[0].takes_half or form.slots[0].role in (Role.LOW_HALF, Role.HIGH_HALF)


class _Router(SourceBits):
    """Works out the routing of one instruction."""

    def result(self) -> Bits | None:
        inst = self._inst
        operation = inst.operation
        if not inst.operands or "w" not in inst.operands[0].slot.access:
            is_compare = operation.has(Trait.COMPARE, Trait.SCALAR_FLOAT)
            is_narrow_compare = is_compare and (inst.form.is_sdwa or self._is_16_bit(self._sources[0]))
            return mixed(self._isa.wave_size, *self.sources()) if is_narrow_compare else None  # into EXEC or SCC
        if operation.memory:
            return self._kept_by_load()
        if operation.unit not in (Unit.SALU, Unit.VALU) or not self._sources:
            return None
        if operation.has(Trait.PACKED):
            return self._packed()
        if operation.base in _RULES and not operation.has(Trait.EXEC_LOGIC):
            return self._placed(_RULES[operation.base](self))
        if operation.has(Trait.COPY, Trait.SELECTS, Trait.EXEC_LOGIC) or inst.form.is_mask_logic:
            return self._placed(self._copied())
        if operation.has(Trait.PICKS_PARTS, Trait.DOT, Trait.RELATIVE_SOURCE, Trait.RELATIVE_DESTINATION):
            return None
        return self._narrow_arithmetic()

    # What rules are made of

    def lowest_one(self) -> Bits:
        """A byte counts only where all up to its lowest bit is zero. Compilers set that bit to end the search."""
        register = self._controlling_register(0)
        bits = self.source(0)[:8]
        for low in (8, 16, 24):
            control = None if register is None else Control(register, (2 << low) - 1, 0, True, trusts_garbage=True)
            bits += self.source(0, control)[low : low + 8]
        return mixed(32, bits)

    def product(self) -> Bits:
        """The high half of a factor counts only where the low half of the other is not zero."""
        factors = []
        for place, other in ((0, 1), (1, 0)):
            register = self._controlling_register(other)
            control = None if register is None else Control(register, LOW_HALF.mask, 0, is_equal=False, is_likely=True)
            constant = self.constant(other)
            is_shifted_out = constant is not None and LOW_HALF.read(constant) == 0
            high_half = [0] * 16 if is_shifted_out else self.source(place, control)[16:]
            factors.append(self.source(place)[:16] + high_half)
        return carried(*factors)

    def masked(self, place: int, mask_place: int, *, shows_when_set: bool, is_likely: bool = False) -> Bits:
        """A source, in the bits where another is 1, or where it is 0."""
        mask = self.constant(mask_place)
        if mask is not None:
            return [bit if (mask >> at & 1) == shows_when_set else 0 for at, bit in enumerate(self.source(place))]
        register = self._controlling_register(mask_place)
        if register is None or not self._sources[place].mask:
            return self.source(place)
        bits = []
        for byte in SDWA_SELECTS[:4]:
            hiding = 0 if shows_when_set else byte.mask
            control = Control(register, byte.mask, hiding, is_equal=False, is_likely=is_likely)
            bits += part(self.source(place, control), byte)
        return bits

    def conjunction(self, *, negates_second: bool = False) -> Bits:
        first = self.masked(0, 1, shows_when_set=not negates_second)
        return bitwise(first, self.masked(1, 0, shows_when_set=True))

    def disjunction(self) -> Bits:
        first = self.masked(0, 1, shows_when_set=False, is_likely=True)
        return bitwise(first, self.masked(1, 0, shows_when_set=False, is_likely=True))

    def inserted(self) -> Bits:
        """The first source chooses between the others bit by bit, and so does not show where two constants agree."""
        chooser = self.source(0)
        if_set, if_clear = self.constant(1), self.constant(2)
        if if_set is not None and if_clear is not None:
            chooser = [bit if (if_set ^ if_clear) >> at & 1 else 0 for at, bit in enumerate(chooser)]
        return bitwise(chooser, self.masked(1, 0, shows_when_set=True), self.masked(2, 0, shows_when_set=False))

    def shifted(
        self, value: Callable[[Control | None], Bits], count_place: int, shift: Callable[[Bits, int], Bits], top: int
    ) -> Bits:
        """A value that is shifted by the bits of a source up to `top`. A count that is not known goes by whole bytes."""
        count = self.constant(count_place)
        if count is not None:
            return shift(value(None), count & top)
        register = self._controlling_register(count_place)
        if register is None:
            cases = [shift(value(None), 0)]
        else:
            cases = [shift(value(Control(register, top & ~7, count, True)), count) for count in range(0, top, 8)]
        return bitwise(*cases, mixed(len(cases[0]), self.source(count_place)[: top.bit_length()]))

    def shift(self, place: int, count_place: int, shift: Callable[[Bits, int], Bits]) -> Bits:
        width = 64 if self._sources[place].dwords == 2 else 16 if self._is_16_bit(self._sources[place]) else 32
        return self.shifted(lambda control: self.source(place, control), count_place, shift, width - 1)

    def joined(self, control: Control | None) -> Bits:
        """The first two sources as one value of 64 bits, with the first on top."""
        return self.source(1, control) + self.source(0, control)

    def aligned_by_bytes(self) -> Bits:
        count = self.constant(2)
        if count is not None:
            return self.joined(None)[8 * (count & 3) :][:32]
        register = self._controlling_register(2)
        if register is None:
            return [0] * 32
        cases = [self.joined(Control(register, 3, count, True))[8 * count :][:32] for count in range(4)]
        return bitwise(*cases, mixed(32, self.source(2)[:2]))

    def vector_field(self, *, is_signed: bool) -> Bits:
        """Of a width that is not known, only the lowest byte is taken to show."""
        width = self.constant(2)
        bits = self.shift(0, 1, shifted_right)[: 8 if width is None else width & 31]
        return bitwise(resized(bits, 32, is_signed=is_signed), mixed(32, self.source(2)[:5]))

    def scalar_field(self, *, is_signed: bool) -> Bits:
        """The second source has the offset, and from bit 16 on the width."""
        bits = self.source(0)
        field = self.constant(1)
        if field is None:
            return mixed(len(bits), bits[:8], self.source(1))
        taken = BitField(field & (len(bits) - 1), BitField(16, 7).read(field))
        return resized(part(bits, taken), len(bits), is_signed=is_signed)

    def permuted(self) -> Bits:
        """Each byte of the third source picks a byte of the other two. See V_PERM_B32 in Vega manual 12.12."""
        selectors = self.constant(2)
        register = self._controlling_register(2)
        bits = []
        for byte in SDWA_SELECTS[:4]:
            cases = [mixed(8, part(self.source(2), byte))]
            if selectors is not None:
                cases.append(self._picked_byte(byte.read(selectors), None))
            elif register is not None:
                for selector in range(8):
                    cases.append(self._picked_byte(selector, Control(register, byte.mask, selector << byte.low, True)))
            bits += bitwise(*cases)
        return bits

    def _picked_byte(self, selector: int, control: Control | None) -> Bits:
        if selector < 8:
            return part(self.source(0 if selector >= 4 else 1, control), SDWA_SELECTS[selector % 4])
        if selector < 12:  # the sign of one of the four halves
            return [self.joined(control)[16 * (selector - 8) + 15]] * 8
        return [0] * 8

    # Whole kinds of instruction

    def _copied(self) -> Bits:
        """Each bit of a copy, a choice or a lane mask comes from the same bit of the sources."""
        return bitwise(*self.sources())

    def _packed(self) -> Bits:
        """Each half of the result is made from one half of each source. See Vega manual 6.7."""
        inst = self._inst
        values = [self._bits_of(operand) for operand in self._sources]
        width = 16 * inst.operands[0].dwords
        selections = (inst.field("op_sel"), self._op_sel_hi()) if inst.form.selects_halves else (0b000, 0b111)

        def half(place: int, selection: int) -> Bits:
            return resized(values[place][width * BitField(place).read(selection) :], width)

        if inst.operation.name == "v_pk_mov_b32":
            return half(0, selections[0]) + half(1, selections[0])
        bits = []
        for selection in selections:
            halves = [half(place, selection) for place in range(len(values))]
            if inst.operation.base in _16_BIT_SHIFTS:  # the count comes first
                halves = [halves[0][:4], halves[1][:8]]
            bits += carried(*halves) if inst.operation.base in _CARRYING else mixed(width, *halves)
        return bits

    def _narrow_arithmetic(self) -> Bits | None:
        """Any other arithmetic, if it reads or writes less than whole registers."""
        inst = self._inst
        operation = inst.operation
        result = inst.operands[0]
        is_on_floats_or_lanes = operation.unit is Unit.VALU or operation.has(Trait.SCALAR_FLOAT)
        if not is_on_floats_or_lanes or result.dwords > 2 or any(source.dwords > 1 for source in self._sources):
            return None
        has_narrow_source = self._is_16_bit(self._sources[0])
        is_wide = operation.has(Trait.F32_RESULT, Trait.COMPARE, Trait.MIXED) or operation.name in _WIDENING
        is_half = result.slot.takes_half or result.slot.role in (Role.LOW_HALF, Role.HIGH_HALF)
        if is_half or operation.name == "v_cvt_f16_f32" or (has_narrow_source and not is_wide):
            return self._placed(mixed(16, *self.sources()))
        if has_narrow_source or inst.form.is_sdwa or operation.has(Trait.MIXED):
            return self._placed(mixed(32 * result.dwords, *self.sources()))
        return None

    def _kept_by_load(self) -> Bits | None:
        access = self._inst.operation.memory
        result = self._inst.operands[0]
        if not (access and access.half and result.slot.keeps_part and access.channels <= 1):
            return None
        if self._isa.features.d16_clears_other_half:
            return None
        return self._beside_old_value([0] * 16, HIGH_HALF if access.half is Half.HIGH else LOW_HALF)

    def _placed(self, bits: Bits) -> Bits:
        """A result in the part of its register that SDWA or op_sel chooses."""
        inst = self._inst
        result = inst.operands[0]
        if result.code < reg.V0 or result.dwords > 1:
            return resized(bits, 32 * result.dwords)
        if "dst_sel" in inst.form.modifiers:
            field = SDWA_SELECTS[inst.field("dst_sel")]
            is_signed = inst.field("dst_unused") == _SDWA_EXTENDS_SIGN
            return self._beside_old_value(resized(bits, 32), field, is_signed=is_signed)
        if result.half:
            return self._beside_old_value(resized(bits, 16), HIGH_HALF if result.half is Half.HIGH else LOW_HALF)
        if len(bits) > 16 or inst.operation.name in _WIDENING:
            return resized(bits, 32)
        is_high = _OP_SEL_OF_RESULT.read(inst.modifier("op_sel")) and not inst.operation.has(Trait.MIXED)
        return self._beside_old_value(bits, HIGH_HALF if is_high or result.slot.role is Role.HIGH_HALF else LOW_HALF)

    def _beside_old_value(self, bits: Bits, field: BitField, *, is_signed: bool = False) -> Bits:
        """A part of a result, with what the instruction keeps of the rest."""
        inst = self._inst
        result = inst.operands[0]
        placed = resized([0] * field.low + bits[: field.width], 32, is_signed=is_signed)
        if not may_keep_part(inst.form) or (inst.form.is_sdwa and inst.field("dst_unused") != _SDWA_KEEPS_REST):
            return placed
        old = self._bits_of(result)
        return [placed[at] if field.mask >> at & 1 else old[at] for at in range(32)]


def _halves(router: _Router) -> Bits:
    """A conversion of each of two sources into one half."""
    return mixed(16, router.source(0)) + mixed(16, router.source(1))


def _product_of_24_bits(router: _Router) -> Bits:
    first, second, *addend = router.sources()
    return carried(resized(first[:24], 32), second[:24], *addend)


_Rule = Callable[[_Router], Bits]


def _each(names: str, rule: _Rule) -> dict[str, _Rule]:
    return dict.fromkeys(names.split(), rule)


def _byte(number: int) -> _Rule:
    return lambda router: mixed(32, part(router.source(0), SDWA_SELECTS[number]))


# These only move bits if their counts are constants, which are these sources.
_COUNTED_BY = {
    **dict.fromkeys(["v_lshlrev_b16", "v_lshlrev_b32", "v_lshlrev_b64"], slice(0, 1)),
    **dict.fromkeys(["v_lshrrev_b16", "v_lshrrev_b32", "v_lshrrev_b64"], slice(0, 1)),
    **dict.fromkeys(["v_ashrrev_i16", "v_ashrrev_i32", "v_ashrrev_i64"], slice(0, 1)),
    **dict.fromkeys(["s_lshl_b32", "s_lshl_b64", "s_lshr_b32", "s_lshr_b64", "s_ashr_i32", "s_ashr_i64"], slice(1, 2)),
    **dict.fromkeys(["s_bfe_u32", "s_bfe_i32", "s_bfe_u64", "s_bfe_i64", "v_bfe_u32", "v_bfe_i32"], slice(1, 3)),
}
_16_BIT_SHIFTS = ("v_lshlrev_b16", "v_lshrrev_b16", "v_ashrrev_i16")
_WIDENING = ("v_mad_u32_u16", "v_mad_i32_i16", "v_cvt_u32_u16", "v_cvt_i32_i16")

_PACKING: dict[str, _Rule] = {
    **_each("v_and_b16 v_and_b32 s_and_b32", _Router.conjunction),
    **_each("v_or_b16 v_or_b32 s_or_b32", _Router.disjunction),
    "s_andn2_b32": lambda router: router.conjunction(negates_second=True),
    "v_or3_b32": lambda router: bitwise(*router.sources()),
    "v_and_or_b32": lambda router: bitwise(router.conjunction(), router.source(2)),
    "v_lshl_or_b32": lambda router: bitwise(router.shift(0, 1, shifted_left), router.source(2)),
    "v_bfi_b32": _Router.inserted,
    "v_alignbit_b32": lambda router: router.shifted(router.joined, 2, shifted_right, 31)[:32],
    "v_alignbyte_b32": _Router.aligned_by_bytes,
    "v_perm_b32": _Router.permuted,
    "v_pack_b32_f16": lambda router: router.source(0) + router.source(1),
    "s_pack_ll_b32_b16": lambda router: router.source(0)[:16] + router.source(1)[:16],
    "s_pack_lh_b32_b16": lambda router: router.source(0)[:16] + resized(router.source(1), 32)[16:],
    "s_pack_hl_b32_b16": lambda router: resized(router.source(0), 32)[16:] + router.source(1)[:16],
    "s_pack_hh_b32_b16": lambda router: resized(router.source(0), 32)[16:] + resized(router.source(1), 32)[16:],
    "s_sext_i32_i8": lambda router: resized(router.source(0)[:8], 32, is_signed=True),
    "s_sext_i32_i16": lambda router: resized(router.source(0)[:16], 32, is_signed=True),
    **_each("v_cvt_pkrtz_f16_f32 v_cvt_pk_f16_f32 v_cvt_pk_bf16_f32 v_cvt_pk_i16_i32 v_cvt_pk_u16_u32", _halves),
    **_each("v_cvt_pknorm_i16_f32 v_cvt_pknorm_u16_f32 v_cvt_pknorm_i16_f16 v_cvt_pknorm_u16_f16", _halves),
}
# In these, no bit of a source shows in a lower bit of the result.
_CARRYING = _each(
    "v_add_u16 v_sub_u16 v_add_i16 v_sub_i16 v_mul_lo_u16 v_mad_u16 v_mad_i16 v_mad_legacy_u16 v_mad_legacy_i16 "
    "v_add_u32 v_sub_u32 v_add_i32 v_sub_i32 v_add_co_u32 v_sub_co_u32 v_addc_co_u32 v_subb_co_u32 v_add3_u32 "
    "v_xad_u32 v_mad_u32_u16 v_mad_i32_i16 v_mad_u64_u32 v_mad_i64_i32 "
    "s_add_u32 s_add_i32 s_addk_i32 s_addc_u32 s_sub_u32 s_sub_i32 s_subb_u32 s_mulk_i32 "
    "s_add_nc_u64 s_sub_nc_u64 s_mul_u64",
    lambda router: carried(*router.sources()),
)
# By the name of an operation's base.
_RULES: dict[str, _Rule] = {
    **_PACKING,
    **_CARRYING,
    **_each(
        "v_xor_b16 v_not_b16 v_xor_b32 v_xor3_b32 v_xnor_b32 v_not_b32 s_xor_b32 s_xnor_b32 s_not_b32",
        lambda router: bitwise(*router.sources()),
    ),
    **_each("v_lshlrev_b16 v_lshlrev_b32 v_lshlrev_b64", lambda router: router.shift(1, 0, shifted_left)),
    **_each("v_lshrrev_b16 v_lshrrev_b32 v_lshrrev_b64", lambda router: router.shift(1, 0, shifted_right)),
    **_each("v_ashrrev_i16 v_ashrrev_i32 v_ashrrev_i64", lambda router: router.shift(1, 0, shifted_right_with_sign)),
    **_each("s_lshl_b32 s_lshl_b64", lambda router: router.shift(0, 1, shifted_left)),
    **_each("s_lshr_b32 s_lshr_b64", lambda router: router.shift(0, 1, shifted_right)),
    **_each("s_ashr_i32 s_ashr_i64", lambda router: router.shift(0, 1, shifted_right_with_sign)),
    **_each("s_bfe_u32 s_bfe_u64", lambda router: router.scalar_field(is_signed=False)),
    **_each("s_bfe_i32 s_bfe_i64", lambda router: router.scalar_field(is_signed=True)),
    "v_bfe_u32": lambda router: router.vector_field(is_signed=False),
    "v_bfe_i32": lambda router: router.vector_field(is_signed=True),
    **_each("v_mul_lo_u32 s_mul_i32", _Router.product),
    **_each("v_mul_u32_u24 v_mul_i32_i24 v_mad_u32_u24 v_mad_i32_i24", _product_of_24_bits),
    **_each(
        "v_lshl_add_u32 v_lshl_add_u64", lambda router: carried(router.shift(0, 1, shifted_left), router.source(2))
    ),
    "v_add_lshl_u32": lambda router: router.shifted(
        lambda control: carried(router.source(0, control), router.source(1, control)), 2, shifted_left, 31
    ),
    "v_bcnt_u32_b32": lambda router: carried(mixed(32, router.source(0)), router.source(1)),
    **_each("v_bfrev_b32 s_brev_b32 s_brev_b64", lambda router: router.source(0)[::-1]),
    **_each("v_ffbl_b32 s_ff1_i32_b32", _Router.lowest_one),
    "v_readlane_b32": lambda router: bitwise(router.source(0), mixed(32, router.source(1)[:6])),
    **{f"v_cvt_f32_ubyte{number}": _byte(number) for number in range(4)},
    **_each("v_cvt_f32_fp8 v_cvt_f32_bf8", _byte(0)),
}
