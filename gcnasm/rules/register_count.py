"""An instruction uses a register past those that the descriptor asks for.

The wave does not own that register: writes are dropped and reads return another's value. In a source the limits are
`.amdhsa_next_free_vgpr`, `.amdhsa_next_free_sgpr`, `.amdhsa_accum_offset` and `.amdhsa_reserve_vcc`; in a binary, what
they were rounded up to.
"""

from collections.abc import Iterator

from gcnasm.diagnostics import Diagnostic, Here
from gcnasm.isa import registers as reg
from gcnasm.rules.context import Function

NAME = "register-count"


def check_function(routine: Function) -> Iterator[Diagnostic]:
    if routine.kernel is None:
        return
    kernel, context, descriptor = routine.kernel, routine.context, routine.kernel.descriptor
    vgprs, sgprs = (context.declared(kernel, field) for field in ("next_free_vgpr", "next_free_sgpr"))
    vgprs, sgprs = descriptor.vgprs if vgprs is None else vgprs, descriptor.sgprs if sgprs is None else sgprs
    below_agprs = descriptor.accum_offset * routine.target.unified_vgprs
    files = [  # the first register, all of them, how many are allowed, and the directive that says so with its base
        (
            reg.V0,
            reg.VGPRS,
            *((below_agprs, "accum_offset") if 0 < below_agprs < vgprs else (vgprs, "next_free_vgpr")),
            0,
        ),
        (reg.A0, reg.AGPRS, max(vgprs - below_agprs, 0), "next_free_vgpr", below_agprs),
        (0, reg.SGPRS, sgprs, "next_free_sgpr", 0),
    ]
    if context.declared(kernel, "reserve_vcc") == 0:
        files.append((reg.VCC, reg.span(reg.VCC, 2), 0, "reserve_vcc", 0))
    for first, whole, count, field, base in files:
        beyond = whole & ~reg.span(first, min(count, 256))
        users = [node for node, inst in enumerate(routine.graph.instructions) if (inst.reads | inst.writes) & beyond]
        if not users:
            continue
        used = [(routine[node].reads | routine[node].writes) & beyond for node in users]
        needed = 1 if field == "reserve_vcc" else max(used).bit_length() - first + base
        needed += -needed % 4 * (field == "accum_offset")
        owned = f"only {reg.describe_registers(whole & ~beyond)}" if count else "none of those"
        message = f"{routine[users[0]].mnemonic} uses {reg.describe_registers(used[0])}, and {kernel.name} has {owned}"
        origin = context.descriptor_origin(kernel, field)
        more = f" ({len(users) - 1:,} more instructions pass it too)" * (len(users) > 1)
        declared = origin.note(Here("the limit is set here")) if origin else None
        yield routine.finding(users[0], NAME, message, f"set .amdhsa_{field} to {needed}{more}", declared)
