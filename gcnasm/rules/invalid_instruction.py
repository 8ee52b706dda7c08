"""Control reaches bytes that are no instruction of the target: a wrong `.long`, or data with no jump around it.

The wave would try to run them.

For example:

    table: .long -1

Write instead:

    s_branch past
    table: .long -1
    past:
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic
from gcnasm.rules.function import Function

NAME = "invalid-instruction"


def check_function(function: Function) -> Iterator[Diagnostic]:
    if function.kernel is None:  # without one, nothing says that the bytes were meant to run
        return
    for address in sorted(function.graph.undecoded):
        if function.is_written_as_instruction(address):
            continue  # clang took it, and has the last word
        message = f"the wave can reach these bytes, and they are not a {function.target.name} instruction"
        hint = "correct them, or end the path before them"
        section = function.code.section_at(address)
        other = function.isa.other_wave_size
        if section and other and (inst := other.decoder.decode(section.data, address - section.address)):
            lanes = function.isa.wave_size
            message = f"{inst.mnemonic} is only for wave{other.wave_size}, and this kernel's waves have {lanes} lanes"
            hint = "correct the descriptor's wave size, or the instruction"
        yield function.code.finding(function.name, function.entry, address, NAME, message, hint)
