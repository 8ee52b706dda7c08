"""All that the emulator knows about the CPU it runs on."""

import os
from dataclasses import dataclass
from functools import cache

import llvmlite.binding as llvm

from gcnasm.diagnostics import LaunchError
from gcnasm.emulator.ir import U32, U64, Function, Int


@dataclass(frozen=True)
class Host:
    triple: str
    cpu: str
    features: str

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def width(self) -> int:
        """How many lanes are computed at a time."""
        return 16 if "+avx512f" in self.features else 8

    def save_float_control(self, fn: Function) -> Int:
        if not self.is_x86:
            fn.declarations.add("declare i64 @llvm.aarch64.get.fpcr()")
            return fn.effect(U64, 0, "call i64 @llvm.aarch64.get.fpcr()")
        place = fn.stack(4)
        fn.declarations.add("declare void @llvm.x86.sse.stmxcsr(ptr)")
        fn.emit(f"call void @llvm.x86.sse.stmxcsr({place})")
        return place.load(U32)

    def restore_float_control(self, fn: Function, control: Int) -> None:
        if not self.is_x86:
            fn.declarations.add("declare void @llvm.aarch64.set.fpcr(i64)")
            fn.emit(f"call void @llvm.aarch64.set.fpcr({control.to(U64)})")
            return
        place = fn.stack(4)
        place.store(control)
        fn.declarations.add("declare void @llvm.x86.sse.ldmxcsr(ptr)")
        fn.emit(f"call void @llvm.x86.sse.ldmxcsr({place})")

    def set_float_mode(self, fn: Function, mode: Int) -> None:
        """Bits 0 and 1 are GCN's rounding mode; bit 2 allows denormal inputs, and bit 3 denormal results."""
        flush_inputs, flush_results = ~mode >> 2 & 1, ~mode >> 3 & 1
        if self.is_x86:  # MXCSR: exceptions masked, and up and down the other way round
            control = 0x1F80 | (mode & 1) << 14 | (mode & 2) << 12 | flush_inputs << 6 | flush_results << 15
        else:  # FPCR has one bit for both kinds of flush
            control = (mode & 3) << 22 | (flush_inputs & flush_results) << 24
        self.restore_float_control(fn, control)


@cache
def host() -> Host:
    """GCNASM_CPU names another processor of the same kind to generate for, such as x86-64-v3 for AVX2."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple = llvm.get_process_triple()
    if not triple.startswith(("x86_64", "aarch64", "arm64")):
        raise LaunchError(f"the emulator runs on x86-64 and 64-bit Arm, and this is {triple}")
    if chosen := os.environ.get("GCNASM_CPU"):
        return Host(triple, chosen, "+avx512f" * (chosen == "x86-64-v4"))
    return Host(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
