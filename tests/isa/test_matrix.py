"""The passes of matrix instructions against LLVM's scheduling model."""

import re
import subprocess

import pytest

from gcnasm.isa import isa_of, parse_target
from gcnasm.isa.matrix import passes
from gcnasm.isa.modifiers import MatrixFormat
from tests.support import program

V0 = 256  # as a source's field holds it


def instance_of(form, isa):
    """An instruction of a form, with all its operands in registers that do not overlap."""
    encoding = isa.encodings[form.encoding]
    values = dict(form.when, op=form.opcode, src0=V0 + 32, src1=V0 + 64, src2=V0)
    if form.chooses_matrix_formats:  # llvm-mca does not look at the formats, and gives the figure for narrow ones
        values |= {"cbsz": MatrixFormat.FP4, "blgp": MatrixFormat.FP4}
    bits = encoding.value
    for name, value in values.items():
        bits = encoding.fields[name].write(bits, value)
    return isa.decoder.decode(bits.to_bytes(encoding.size, "little"))


@pytest.mark.parametrize("name", ["gfx908", "gfx90a", "gfx942", "gfx950"])
def test_every_matrix_instruction_holds_its_unit_for_as_long_as_llvm_says(name):
    isa = isa_of(parse_target(name))
    mnemonics = sorted(isa.table.mnemonics - isa.table.aliases.keys())
    forms = [isa.table.forms(mnemonic)[0] for mnemonic in mnemonics]
    instructions = [instance_of(form, isa) for form in forms if form.operation.matrix and form.encoding == "VOP3P"]
    command = [program("llvm-mca-22"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={name}", "-instruction-tables"]
    source = "\n".join(map(isa.format, instructions))
    table = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    throughputs = re.findall(r"^ 1 +\d+ +(\d+)\.00 +U? +(v_\w+)", table, re.M)
    assert len(instructions) >= 20
    assert {inst.mnemonic: passes(inst, isa.features) for inst in instructions} == {
        mnemonic: int(cycles) for cycles, mnemonic in throughputs
    }
