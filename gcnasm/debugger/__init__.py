"""The debugger behind `gcnasm debug` and `Kernel.debug`.

- run.py has `DebugRun`, which callers use, and state.py the copies of waves that it gives them.
- places.py reads the places that a user names, names.py registers and memory, and conditions.py conditions.
- probes.py lays breakpoints and watchpoints out for generated code, and has the code that tests them.
- stepper.py is the instrument that stops a wave. Beside it runs the sanitizer, since that knows which values are
  undefined and which loads are pending (shadows.py). Together they are slow.
- So course.py runs a grid a few workgroups at a time, and has scout.py get through those in which nothing would stop,
  at nearly the emulator's full speed.
"""

from gcnasm.debugger.points import Breakpoint, Watchpoint
from gcnasm.debugger.run import DebugRun
from gcnasm.debugger.state import Stop, WaveState

__all__ = ["Breakpoint", "DebugRun", "Stop", "Watchpoint", "WaveState"]
