"""The CPU for which code is generated: its name, the width of its vectors, and its floating-point control register."""

import os
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm

from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.ir import U32, U64, Function, Int

_AVX512 = "+avx512f"

# The bits of a FloatMode's setting. The lowest two are the rounding: to nearest, up, down or toward zero.
_ALLOWS_DENORMAL_INPUTS = 2
_ALLOWS_DENORMAL_RESULTS = 3

# Fields of x86's MXCSR. Its rounding is to nearest, down, up or toward zero.
_MXCSR_DENORMALS_ARE_ZERO = 6
_MXCSR_ROUND_DOWN = 13
_MXCSR_ROUND_UP = 14
_MXCSR_FLUSH_TO_ZERO = 15
_MXCSR_ALL_EXCEPTIONS_MASKED = 0x1F80

# Fields of Arm's FPCR. Its rounding is numbered as the setting's, and one bit flushes both inputs and results.
_FPCR_ROUNDING = 22
_FPCR_FLUSH_TO_ZERO = 24


@dataclass(frozen=True)
class Host:
    """A processor, in LLVM's terms. It is either x86-64 or 64-bit Arm."""

    triple: str
    cpu: str
    features: str

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def width(self) -> int:
        """How many lanes are computed at a time. So many are called a chunk."""
        return 16 if _AVX512 in self.features else 8

    def read_float_control(self, fn: Function) -> Int:
        """Writes code that reads MXCSR or FPCR."""
        if not self.is_x86:
            fn.declarations.add("declare i64 @llvm.aarch64.get.fpcr()")
            return fn.effect(U64, 0, "call i64 @llvm.aarch64.get.fpcr()")
        memory = fn.stack(4)
        fn.declarations.add("declare void @llvm.x86.sse.stmxcsr(ptr)")
        fn.emit(f"call void @llvm.x86.sse.stmxcsr({memory})")
        return memory.load(U32)

    def write_float_control(self, fn: Function, control: Int) -> None:
        """Writes code that sets MXCSR or FPCR."""
        if not self.is_x86:
            fn.declarations.add("declare void @llvm.aarch64.set.fpcr(i64)")
            fn.emit(f"call void @llvm.aarch64.set.fpcr({control.to(U64)})")
            return
        memory = fn.stack(4)
        memory.store(control)
        fn.declarations.add("declare void @llvm.x86.sse.ldmxcsr(ptr)")
        fn.emit(f"call void @llvm.x86.sse.ldmxcsr({memory})")

    def set_float_mode(self, fn: Function, setting: Int) -> None:
        """Writes code that makes the host round and flush as a FloatMode's setting says."""
        flushes_inputs = (~setting).field(_ALLOWS_DENORMAL_INPUTS, 1)
        flushes_results = (~setting).field(_ALLOWS_DENORMAL_RESULTS, 1)
        if self.is_x86:
            control = (setting.field(0, 1) << _MXCSR_ROUND_UP) | (setting.field(1, 1) << _MXCSR_ROUND_DOWN)
            control |= flushes_inputs << _MXCSR_DENORMALS_ARE_ZERO
            control |= flushes_results << _MXCSR_FLUSH_TO_ZERO
            control |= _MXCSR_ALL_EXCEPTIONS_MASKED
        else:
            control = setting.low(2) << _FPCR_ROUNDING
            control |= (flushes_inputs & flushes_results) << _FPCR_FLUSH_TO_ZERO
        self.write_float_control(fn, control)


@cache
def host() -> Host:
    """This computer's processor. GCNASM_CPU names another of the same kind, such as x86-64-v3 for AVX2."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple = llvm.get_process_triple()
    if not triple.startswith(("x86_64", "aarch64", "arm64")):
        raise LaunchError(f"the emulator runs on x86-64 and 64-bit Arm, and this is {triple}")
    chosen = os.environ.get("GCNASM_CPU")
    if chosen:
        return Host(triple, chosen, _AVX512 if chosen == "x86-64-v4" else "")
    return Host(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
