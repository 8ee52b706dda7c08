"""The sanitizer, which makes the checks. It keeps shadow memory beside a wave's registers, LDS and buffers.

- sanitizer.py chooses the ops for each instruction, and session.py holds the memory of one launch.
- shadow.py and packing.py lay that memory out. usage.py and queues.py describe an instruction to the ops.
- registers.py, undefined_values.py, waits.py, lds.py, global_memory.py, barriers.py and stack.py have the ops.
- faults.py records what they find, and messages.py puts it into words.
"""

from gcnasm.emulator.instrument.sanitizer.sanitizer import Sanitizer

__all__ = ["Sanitizer"]
