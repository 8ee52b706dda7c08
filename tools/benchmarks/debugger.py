"""How fast the debugger reaches a stop in the last of 100,000 workgroups, as a share of the emulator's full speed.

Run it with `python -m tools.benchmarks.debugger`. Each figure is the best of five launches over the best of five, after
one of each that translates the code. The debugger's time runs from `kernel.debug` to the stop.
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

import gcnasm
from gcnasm.debugger import DebugRun
from gcnasm.runtime import Kernel

_GROUPS = 100_000
_BLOCK = 64
_RUNS = 5
_SOURCE = f"""\
.kernel polynomial, block={_BLOCK}
.args f32* y, u32 rounds
.sgprs y:2, rounds
.vgprs at, x, sum
  s_load_dwordx2 s[s_y:s_y+1], s[s_kernarg:s_kernarg+1], arg_y
  s_load_dword s[s_rounds], s[s_kernarg:s_kernarg+1], arg_rounds
  v_lshl_add_u32 v[v_at], s[s_group_x], 6, v[v_local_x]
  v_lshlrev_b32 v[v_at], 2, v[v_at]
  s_waitcnt lgkmcnt(0)
  global_load_dword v[v_x], v[v_at], s[s_y:s_y+1]
  v_mov_b32 v[v_sum], 0
  s_waitcnt vmcnt(0)
round:
  .rept 8
    v_fma_f32 v[v_sum], v[v_sum], 0.5, v[v_x]
  .endr
  s_sub_u32 s[s_rounds], s[s_rounds], 1
  s_cmp_lg_u32 s[s_rounds], 0
  s_cbranch_scc1 round
  s_cmp_eq_u32 s[s_group_x], {_GROUPS - 1}
  s_cbranch_scc0 store
only_the_last:
  s_nop 0
store:
  global_store_dword v[v_at], v[v_sum], s[s_y:s_y+1]
  s_endpgm
.end_kernel
"""
_STOPS: dict[str, Callable[[DebugRun], object]] = {
    "condition on the workgroup": lambda run: run.break_at("round", condition=f"group == {_GROUPS - 1}"),
    "line that only it reaches": lambda run: run.break_at("only_the_last"),
    "condition on a VGPR": lambda run: run.break_at("store", condition=f"v_at >= {4 * _BLOCK * (_GROUPS - 1)}"),
    "condition on an SGPR, in the loop": lambda run: run.break_at("round", condition=f"s_group_x == {_GROUPS - 1}"),
    "watchpoint": lambda run: run.watch(f"y[{_BLOCK * _GROUPS - 1}]"),
}


def _best_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(_RUNS + 1):
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds[1:])


def _reach(kernel: Kernel, args: tuple[object, ...], set_stop: Callable[[DebugRun], object]) -> None:
    with kernel.debug(_GROUPS, _BLOCK, args) as run:
        set_stop(run)
        stop = run.resume()
    assert stop and stop.group == _GROUPS - 1


def main() -> None:
    kernel = gcnasm.open_device("emu").load(gcnasm.assemble(text=_SOURCE, target="gfx906"))["polynomial"]
    for rounds in (1, 10, 100):
        args = (np.zeros(_GROUPS * _BLOCK, np.float32), rounds)
        full = _best_seconds(partial(kernel, _GROUPS, _BLOCK, args))
        print(f"{rounds} rounds of the loop: a plain launch takes {full * 1000:.0f} ms")
        for name, set_stop in _STOPS.items():
            print(f"  {name}: {full / _best_seconds(partial(_reach, kernel, args, set_stop)):.2f}")


if __name__ == "__main__":
    main()
