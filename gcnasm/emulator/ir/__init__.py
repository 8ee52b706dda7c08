"""What ops are, and the builder in which their definitions are written.

ops.py, slots.py and float_modes.py describe ops. The rest is the builder: typed values that write LLVM IR into a
`Function` as they are computed with.

Its arithmetic is plain LLVM IR for any target. These parts are made for a CPU, and `PtxFunction` replaces or avoids them:

- A value's lanes are a host vector. `pack`, `all`, `any`, `shuffle` and `lane` need all of them in one value.
- Float arithmetic rounds and flushes as the host's control register says, which the back end sets.
- Pointers have no address space, and no access is taken to be aligned.
- `Function.jump`, `Pointer.prefetch` and a few detours round slow AVX2 code serve only the CPU back end.
"""

from gcnasm.emulator.ir.floats import F16, F32, F64, TYPES, Float
from gcnasm.emulator.ir.function import Function, Loop
from gcnasm.emulator.ir.memory import Pointer, Record, Variable
from gcnasm.emulator.ir.values import I8, I16, I32, I64, U8, U16, U32, U64, Bool, Int, Value

__all__ = [
    "F16",
    "F32",
    "F64",
    "I8",
    "I16",
    "I32",
    "I64",
    "TYPES",
    "U8",
    "U16",
    "U32",
    "U64",
    "Bool",
    "Float",
    "Function",
    "Int",
    "Loop",
    "Pointer",
    "Record",
    "Value",
    "Variable",
]
