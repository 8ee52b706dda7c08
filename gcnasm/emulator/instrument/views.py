"""A launch's profile, and the lines of its trace."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from gcnasm.emulator.backends.cpu import state
from gcnasm.emulator.backends.cpu.program import Program
from gcnasm.emulator.backends.cpu.worker import Worker
from gcnasm.emulator.instrument.watcher import Watcher
from gcnasm.isa import format_instruction, isa_of
from gcnasm.isa import registers as reg
from gcnasm.isa.flow import transfers_control
from gcnasm.runtime.launch import Profile

_CLASSES = {
    "matrix": r"v_s?mfma.*",
    "multiply-add": r"v_(pk_)?(fma|mad|mac|fmac)(ak|mk|_mix\w*|_legacy)?_f\d+|v_dot.*",
    "vector": r"v_.*",
    "lds": r"ds_.*",
    "vector memory": r"(flat|global|scratch|t?buffer)_.*",
    "scalar memory": r"s_(buffer_|load|store|atomic|dcache|mem).*",
    "branch": r"s_(c?branch|call|setpc|swappc|endpgm).*",
    "wait": r"s_(waitcnt|nop|barrier|sleep)",
    "scalar": r".*",
}
_LANES_SHOWN = 4


def _place(program: Program, address: int) -> str:
    origin = program.lowered.code.source_map.origin(address)
    return str(origin) if origin else f"{program.lowered.kernel.name}{address - program.lowered.kernel.entry:+#x}"


def profile_of(watcher: Watcher, workers: Sequence[Worker]) -> Profile:
    program = watcher.program
    classes: Counter[str] = Counter()
    lines: Counter[str] = Counter()
    conflicts: Counter[str] = Counter()
    blocks = dict(program.blocks)
    places = np.array(list(blocks)) // 4
    counts = np.sum([worker.visits[places] for worker in workers], axis=0)
    for block, visits in zip(blocks.values(), counts.tolist(), strict=True):
        for address in block.addresses if visits else ():
            if inst := program.lowered.instruction(address):
                classes[next(name for name, names in _CLASSES.items() if re.fullmatch(names, inst.mnemonic))] += visits
                lines[_place(program, address)] += visits
    for site in np.flatnonzero(watcher.tallies["conflicts"]).tolist():
        conflicts[_place(program, program.sites[site])] += int(watcher.tallies["conflicts"][site])
    moved = (int(watcher.tallies[name].sum()) for name in ("read", "written", "lds_read", "lds_written"))
    return Profile(dict(classes.most_common()), dict(lines.most_common()), dict(conflicts.most_common()), *moved)


def trace_line(worker: Worker) -> str:
    """The instruction at which the wave has stopped, and what it wrote."""
    program, wave = worker.program, worker.wave
    address = int(wave["stopped_at"])
    inst = program.lowered.instruction(address)
    assert inst
    mask = int(wave["scalars"][reg.EXEC]) | int(wave["scalars"][reg.EXEC + 1]) << 32
    lanes = [lane for lane in range(state.WIDEST_WAVE) if mask >> lane & 1]
    written = []
    for register in reg.members(0 if transfers_control(inst) else inst.writes):
        if register < reg.V0:
            values = wave["scalars"][register : register + 1]
        else:
            values = wave["vectors"][register - reg.V0][lanes]
            values = values[:1] if len(set(values.tolist())) == 1 else values
        shown = values[:_LANES_SHOWN]
        is_float = "_f32" in inst.mnemonic and register >= reg.V0 and not re.match("v_cvt_(?!f32)", inst.mnemonic)
        texts = [str(one) for one in shown.view(np.float32)] if is_float else [f"{one:#x}" for one in shown]
        name = isa_of(program.lowered.isa.target).register_name(register)
        written.append(f"{name} = {', '.join(texts + ['...'] * (len(values) > len(shown))) or 'no lane'}")
    return f"{_place(program, address)}: {format_instruction(inst, program.lowered.isa.target):48} {'; '.join(written)}".rstrip()
