"""The LLVM driver: from a translation to PTX."""

import llvmlite.binding as llvm

from gcnasm.emulator import locks
from gcnasm.emulator.backends.cuda.function import Module
from gcnasm.emulator.backends.cuda.records import LAUNCH, MOST_WARPS
from gcnasm.emulator.backends.cuda.stops import GROUP_ID_BYTES

OLDEST_GPU = 80  # the compute capability that the PTX is for. A driver compiles it for any later one
_TRIPLE = "nvptx64-nvidia-cuda"
_PTX_VERSION = "+ptx70"
# Optimising code generation leaves fewer moves, which gains up to a tenth, but it takes five times as long.
_MOST_LINES_OPTIMISED = 40_000  # of IR
_VARIABLES = (
    f".visible .const .align 16 .b8 launch[{LAUNCH.itemsize}];",
    f".shared .align 16 .b8 group_ids[{MOST_WARPS * GROUP_ID_BYTES}];",
    ".extern .shared .align 16 .b8 lds[];",
)
# Without noimplicitfloat, LLVM would make float negations of integer ones, which change a NaN's other bits here.
_ATTRIBUTES = "attributes #0 = { nounwind convergent noimplicitfloat }"


def module_text(module: Module) -> str:
    """As LLVM IR."""
    functions = module.functions.values()
    lines = [f'target triple = "{_TRIPLE}"', *(f'module asm "{variable}"' for variable in _VARIABLES)]
    lines += [function.text() for function in functions]
    lines += sorted(set().union(*(function.declarations for function in functions)))
    return "\n".join([*lines, _ATTRIBUTES])


def to_ptx(module: Module) -> str:
    """LLVM only makes values of the registers and folds constants. NVIDIA's compiler does the rest."""
    text = module_text(module)
    is_small = text.count("\n") <= _MOST_LINES_OPTIMISED
    with locks.CODE:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        target = llvm.Target.from_triple(_TRIPLE)
        machine = target.create_target_machine(f"sm_{OLDEST_GPU}", _PTX_VERSION, opt=int(is_small))
        parsed = llvm.parse_assembly(text)
        parsed.data_layout = str(machine.target_data)
        parsed.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_aggressive_dce_pass()
        for _ in range(2):
            passes.add_sccp_pass()
            passes.add_instruction_combine_pass()
            passes.add_simplify_cfg_pass()
        passes.add_new_gvn_pass()  # which finds the registers that are the same in both halves
        passes.add_global_dead_code_eliminate_pass()
        passes.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
        return str(machine.emit_assembly(parsed))
