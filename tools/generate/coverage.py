"""Which instructions the emulator has, found by lowering a sample of every form."""

from dataclasses import dataclass, field

from gcnasm.emulator.lowering import Unsupported, lower
from gcnasm.emulator.lowering.survey import Survey
from gcnasm.isa import Form, Instruction, Isa, Target, decoder_for, isa_of, parse_target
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
    "registers past those that the descriptor allocates": "lets a kernel use them; `gcnasm lint` reports it",
    "a dynamic stack": "gives 16 KB more than the fixed size; `--check` reports a kernel that needs more than HIP gives",
    "`tfe`; `v_pk_fmac_f16` with DPP or SDWA": "refuses these forms",
    "`s_memtime`, `s_memrealtime`": "counts steps, not time",
}

# Where the sources disagree or are silent: what the emulator does, and what speaks against that.
DOUBTS = {
    "d16 loads, where neither the code nor the device says whether ECC is on": (
        "keeps the other half up to gfx908, and clears it from gfx90a on",
        "with ECC on, those clear it too; say so, as in `--target gfx908:sramecc+`",
    ),
    "the scalar offset in a buffer's range check": (
        "counts it, as was measured on gfx950 and as MIOpen's gfx9 kernels need",
        "the gfx9 manuals leave it out, and so does rocjitsu on gfx908",
    ),
    "a swizzled buffer without add_tid": (
        "does not swizzle it from gfx90a on, as was measured on gfx950",
        "the manuals do",
    ),
    "a buffer's index times its stride": ("wraps at 32 bits", "no source says"),
    "`buffer_store_format`": (
        "ignores the resource's dst_sel",
        "the manuals take it from the resource, and do not say what a store does with it",
    ),
    "unaligned buffer and LDS accesses from gfx9 on": (
        "makes them as they are, as ROCm sets the hardware up and LLVM expects",
        "the manuals say that the low bits are dropped",
    ),
    "m0 as a limit of LDS from gfx9 on": ("ignores it, as LLVM does", "the Vega manual still describes it"),
    "an f32 atomic add in global memory on gfx942": (
        "flushes denormals, as the manual says",
        "LLVM takes it to keep them",
    ),
    "`s_max` on a tie": ("sets SCC from gfx942 on, as each manual says", "the change may be in the text alone"),
    "the high half after `v_mac_f16`": ("keeps it from gfx900 to gfx90a, as LLVM found", "the CDNA manuals clear it"),
    "flushing in `v_cvt_f32_f64` and `v_pack_b32_f16`; rounding in `v_cvt_pk_u8_f32`": (
        "follows MODE",
        "that was measured on RDNA only",
    ),
    "op_sel on `v_alignbit` and `v_alignbyte`; clamp and omod on `v_cvt_pkrtz`": (
        "ignores them",
        "LLVM accepts them, and the pseudocode has none",
    ),
    "neg_hi on the addend of `v_dot2`": ("takes its absolute value, as LLVM 22 does", "later LLVM does not"),
    "xf32 inputs of MFMA": ("truncates them, as was measured on an MI300X", "the manual says that they are rounded"),
    "MFMA's rounding on gfx908 and gfx90a": ("rounds to nearest", "the CDNA2 manual says so for f64 alone"),
    "cbsz and abid": (
        "broadcasts blocks as the CDNA2 manual and AMD's matrix calculator do",
        "the CDNA3 manual's formula differs",
    ),
    "GPR indexing on matrix instructions": ("applies it as to any vector instruction", "no source says"),
}


@dataclass
class BareContext:
    """Enough for lowering one instruction, with no kernel."""

    isa: Isa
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
        lower(BareContext(isa_of(target)), inst, 0)
    except Unsupported as error:
        return str(error)
    return None
