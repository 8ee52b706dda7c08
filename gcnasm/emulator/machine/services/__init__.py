"""What a runtime and the hardware around the waves do for a kernel: printf, assertions, traps, malloc and grid barriers.

- launch_services: sets them up for one launch, and takes the requests of its waves
- hostcall: the packets by which HIP's device code calls the host. messages joins those of one printf
- printf_buffer: the records that OpenCL's printf and HIP's buffered one leave for the end of the launch
- c_format, output: makes the text of a printf, and sends it on
- heap: the memory behind device-side malloc
- grid_barrier: the barriers of a cooperative launch
- traps: the reports of a trap and of a failed assertion
- fault: what any of these raises when a kernel misuses it

"clr" is AMD's runtime, ROCm/clr. "ockl" is its device library, under amd/device-libs in ROCm/llvm-project.
"""

from gcnasm.emulator.machine.services.grid_barrier import GridBarrier
from gcnasm.emulator.machine.services.heap import Heap
from gcnasm.emulator.machine.services.launch_services import LaunchServices

__all__ = ["GridBarrier", "Heap", "LaunchServices"]
