"""Which instructions the emulator has, found by lowering a sample of every form."""

from dataclasses import dataclass, field

from gcnasm.emulator.lowering import Unsupported, lower
from gcnasm.emulator.survey import Survey
from gcnasm.isa import Form, Instruction, Target, decoder_for, parse_target
from gcnasm.isa.encodings import encodings
from gcnasm.isa.tables import table_of

DIFFERENCES = {
    "`rcp`, `rsq`, `sqrt`, `exp`, `log`, `sin`, `cos`": "computes them to about the last bit; hardware has its own approximations",
    "rounding modes": "follows MODE through the CPU's; f16 results are rounded from f32",
    "NaNs": "gives a NaN where hardware does, but its sign and payload can differ",
    "MFMA": "adds the products in order of k, each with one rounding; hardware's order is not documented",
    "registers and LDS at a workgroup's start": "leaves what an earlier workgroup put there; `--check` finds their use",
    "waits and wait states": "finishes each instruction before the next; `--check` and `gcnasm lint` find missing ones",
    "`flat_scratch`": "ignores it: each wave has its own scratch",
    "buffer range checks": "counts the scalar offset on every target, as AMD's gfx9 kernels expect",
    "`tfe`; `v_pk_fmac_f16` with DPP or SDWA": "refuses these forms",
    "`s_memtime`, `s_memrealtime`": "counts steps, not time",
}


@dataclass
class Setting:
    target: Target
    survey: Survey = field(default_factory=Survey)

    def constant(self, bits: int) -> int:
        return 0


def sample(form: Form, target: Target) -> Instruction | None:
    """The form with register 0 for every operand."""
    encoding = encodings()[form.encoding]
    values = {slot.field: 256 for slot in form.slots if slot.field.startswith("src") and "v" in slot.takes}
    values = {
        name: value for name, value in values.items() if name in encoding.fields and encoding.fields[name].width == 9
    }
    values |= {"op": form.opcode, **dict(form.when)}
    if form.mnemonic.startswith(("s_getreg", "s_setreg")):
        values["simm16"] = 1  # MODE
    bits = encoding.value | sum(value << encoding.fields[name].low for name, value in values.items())
    return decoder_for(target).decode(bits.to_bytes(16, "little"))


def refusals(name: str) -> dict[str, str | None]:
    """For each mnemonic of a target, why none of its forms can run, or None."""
    target = parse_target(name)
    table = table_of(target)
    result: dict[str, str | None] = {}
    for mnemonic in sorted(table.mnemonics):
        reasons = [_refusal(form, target) for form in table.forms(mnemonic)]
        result[mnemonic] = reasons[0] if all(reasons) else None
    return result


def _refusal(form: Form, target: Target) -> str | None:
    inst = sample(form, target)
    if inst is None:
        return "it cannot be decoded"
    try:
        lower(Setting(target), inst, 0)
    except Unsupported as error:
        return str(error)
    return None
