"""Which instructions the emulator has, found by lowering a sample of every form; and the tables of docs/coverage.md."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache

from gcnasm.emulator.lowering import Unsupported, lower
from gcnasm.emulator.lowering.builder import ILLEGAL, NO_GDS, NO_GRAPHICS, NO_TRAP_HANDLER, NOT_FOR_HIP
from gcnasm.emulator.lowering.survey import Survey
from gcnasm.isa import Form, Instruction, Isa, Target, Trait, decoder_for, isa_of, parse_target
from gcnasm.isa import registers as reg
from gcnasm.isa.hardware_registers import HardwareRegister
from gcnasm.isa.tables import table_of

# The columns of the page.
TARGETS = ("gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950")
TARGETS += ("gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201")
_LABELS = {
    NO_GRAPHICS: "images and graphics",
    NO_GDS: "the global data share",
    NO_TRAP_HANDLER: "trap handlers and halts",
    ILLEGAL: "meant to fault",
    NOT_FOR_HIP: "launch modes that HIP lacks",
}
_ANY_SOURCE_BITS = 9  # the width of a field that can name a VGPR as well as an SGPR or a constant
_MINUS_ONE = 193  # the code of that inline constant, which is the number of the workgroup's barrier
# The operands of the instructions for which 0 is nothing that a compute kernel uses.
_USUAL_OPERANDS = {
    "s_sendmsg": {"simm16": 1},  # MSG_INTERRUPT
    **{name: {"ssrc0": 131} for name in ("s_sendmsg_rtn_b32", "s_sendmsg_rtn_b64")},  # MSG_RTN_GET_REALTIME
    **{name: {"ssrc0": _MINUS_ONE} for name in ("s_barrier_signal", "s_barrier_signal_isfirst", "s_get_barrier_state")},
    "s_barrier_wait": {"simm16": 0xFFFF},
}
_SMALLEST_GROUP = 3  # so many mnemonics are written as their prefix and a star


@dataclass
class BareContext:
    """Enough for lowering one instruction, with no kernel."""

    isa: Isa
    survey: Survey = field(default_factory=Survey)

    def constant(self, bits: int) -> int:
        return 0


def sample(form: Form, target: Target) -> Instruction | None:
    """An instruction of a form, with register 0 for every operand: v0 where it can be that."""
    encoding = isa_of(target).encodings[form.encoding]
    values = {}
    for slot in form.slots:
        if (
            "v" in slot.takes
            and slot.field in encoding.fields
            and encoding.fields[slot.field].width == _ANY_SOURCE_BITS
        ):
            values[slot.field] = reg.V0
    values |= dict(form.when)
    if form.operation.name == "s_getreg_b32" or form.operation.has(Trait.SETS_HARDWARE_REGISTER):
        values["simm16"] = HardwareRegister.MODE
    values |= {
        name: value for name, value in _USUAL_OPERANDS.get(form.operation.name, {}).items() if name in encoding.fields
    }
    bits = encoding.with_opcode(form.opcode) | sum(value << encoding.fields[name].low for name, value in values.items())
    return decoder_for(target).decode(bits.to_bytes(24, "little"))


@cache
def refusals(target_name: str) -> dict[str, str | None]:
    """For each mnemonic of a target, why none of its forms can run, or None if one can."""
    target = parse_target(target_name)
    table = table_of(target)
    result: dict[str, str | None] = {}
    for mnemonic in sorted(table.mnemonics):
        reasons = [_refusal(form, target) for form in table.forms(mnemonic) if not form.is_dual]
        result[mnemonic] = reasons[0] if reasons and all(reasons) else None
    return result


def _refusal(form: Form, target: Target) -> str | None:
    inst = sample(form, target)
    if inst is None:
        return "it cannot be decoded"
    try:
        lower(BareContext(isa_of(target)), inst, 0)
    except Unsupported as error:
        return str(error)
    return None


def coverage_tables() -> str:
    """In Markdown, how many mnemonics each target has and lacks, and then the names of those that it lacks."""
    counts = [Counter(refusals(target).values()) for target in TARGETS]
    unlabelled = set().union(*counts) - {None, *_LABELS}
    assert not unlabelled, f"these reasons need a label: {unlabelled}"

    lines = [f"| mnemonics | {' | '.join(TARGETS)} |", f"|---|{'--:|' * len(TARGETS)}"]
    rows = {None: "emulated"} | {reason: f"left out: {label}" for reason, label in _LABELS.items()}
    for reason, label in rows.items():
        lines.append(f"| {label} | {' | '.join(str(count[reason]) for count in counts)} |")

    lines += ["", "| left out | on | instructions |", "|---|---|---|"]
    for reason, label in _LABELS.items():
        targets = [target for target, count in zip(TARGETS, counts, strict=True) if count[reason]]
        where = "all" if len(targets) == len(TARGETS) else ", ".join(targets)
        names = ", ".join(f"`{name}`" for name in _left_out(reason, targets))
        lines.append(f"| {label} | {where} | {names} |")
    return "\n".join(lines)


def _left_out(reason: str, targets: list[str]) -> list[str]:
    """The mnemonics that some targets leave out for a reason, with whole groups of them written as `prefix_*`."""
    left_out = set()
    others = set()
    for target in targets:
        for mnemonic, refusal in refusals(target).items():
            (left_out if refusal == reason else others).add(mnemonic)

    def brief(mnemonic: str) -> str:
        words = mnemonic.split("_")
        for count in range(1, len(words)):
            prefix = "_".join(words[:count]) + "_"
            members = [name for name in left_out if name.startswith(prefix)]
            if len(members) >= _SMALLEST_GROUP and not any(name.startswith(prefix) for name in others):
                return f"{prefix}*"
        return mnemonic

    return sorted(set(map(brief, left_out)))
