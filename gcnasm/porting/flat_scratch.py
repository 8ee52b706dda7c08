"""The instructions that point flat_scratch at a wave's scratch, which gfx8, gfx9 and gfx942 each do otherwise."""

from gcnasm.codeobject import KernelInfo
from gcnasm.frontend.source import Line
from gcnasm.isa import Isa, Space
from gcnasm.isa import registers as reg
from gcnasm.porting.plan import Plan
from gcnasm.porting.subject import Site, Subject
from gcnasm.porting.written import span_of

_FLAT_SCRATCH = reg.span(reg.FLAT_SCRATCH, 2)


def _is_set_alike(subject: Subject) -> bool:
    def way(isa: Isa) -> tuple[bool, bool]:
        return isa.target.architected_scratch, isa.features.flat_scratch_init_is_offset

    return way(subject.isa) == way(subject.source_isa)


def sets_flat_scratch(kernel: KernelInfo, subject: Subject) -> bool:
    """Whether the prologue of a kernel with scratch must."""
    if _is_set_alike(subject) or subject.isa.target.architected_scratch:
        return False
    function = subject.function_of(kernel)
    accesses = (form.operation.memory for form in function.graph.by_form) if function else ()
    has_scratch_instructions = any(access and access.space is Space.SCRATCH for access in accesses)
    was_set = kernel.descriptor["user_sgpr_flat_scratch_init"] or subject.source_isa.target.architected_scratch
    return bool(was_set) or has_scratch_instructions


def delete_old_setup(subject: Subject, plan: Plan) -> set[Line]:
    """Deletes the instructions that set it in the old target's way, and gives their lines."""
    if _is_set_alike(subject):
        return set()
    name = subject.isa.target.name
    deleted = set()
    for position, sites in subject.sites.items():
        statement = subject.program.statements[position]
        if subject.is_for_new_target(statement.line):
            continue
        for site in sites:
            named = [operand for operand in site.function[site.node].operands if operand.mask & _FLAT_SCRATCH]
            if _is_setup(site):
                plan.replace(statement.line, *span_of(statement.line), [], f"flat_scratch is set otherwise on {name}")
                plan.moves_code = True
                deleted.add(statement.line)
            elif named and not _keeps_its_meaning(site, subject):
                hint = "set it only from flat_scratch_init, and keep other values in SGPRs"
                plan.refuse(statement, f"flat_scratch has another meaning on {name}", hint)
    return deleted


def _is_setup(site: Site) -> bool:
    """Whether it writes flat_scratch from the SGPRs for that, and leaves nothing else that other code needs."""
    function, node, free = site
    if not (
        function[node].writes & _FLAT_SCRATCH
        and function.kernel
        and function.kernel.descriptor["user_sgpr_flat_scratch_init"]
    ):
        return False
    others = function[node].writes & ~_FLAT_SCRATCH & free.live_after(node)
    following = (site._replace(node=successor) for successor in function.graph.successors[node])
    return not others or all(map(_is_setup, following))


def _keeps_its_meaning(site: Site, subject: Subject) -> bool:
    """It does as an address that is only read, or as two more SGPRs in a kernel with no scratch."""
    function, node, _ = site
    if function.kernel and not function.kernel.scratch_bytes:
        return not subject.isa.target.architected_scratch
    is_address = not any(isa.features.flat_scratch_init_is_offset for isa in (subject.isa, subject.source_isa))
    return is_address and not function[node].writes & _FLAT_SCRATCH
