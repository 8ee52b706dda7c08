"""What a call to HIP costs under `gcnasm exec`, against a bare round trip between two C processes over a Unix socket.

Run it as `python -m tools.benchmarks.hip_calls`. It needs gcc.
"""

import struct
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import gcnasm
from gcnasm.files import ASM
from gcnasm.hipserver import library_folder

TARGET = "gfx906"
LARGE_BYTES = 64 << 20  # as in hip_calls.c
LAUNCHES = 200


def microseconds_of_calls(code: gcnasm.CodeObject) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "hip_calls"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["gcc", "-O2", source, library_folder() / "libamdhip64.so.6", "-o", program], check=True)
        code.save(Path(folder) / "saxpy.co")
        command = [sys.executable, "-m", "gcnasm", "exec", "--target", TARGET, "--", program, f"{folder}/saxpy.co"]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return {name: float(time) for name, time in (line.split("\t") for line in output.splitlines())}


def microseconds_of_launch(code: gcnasm.CodeObject) -> float:
    """The same launch with no HIP around it."""
    device = gcnasm.open_device("emu", target=TARGET)
    kernel = device.load(code)["saxpy"]
    buffer = device.empty(64)
    kernarg = struct.pack("<QQfi", buffer.address, buffer.address, 0, 1)
    times = timeit.repeat(lambda: device.dispatch(kernel, (1, 1, 1), (256, 1, 1), kernarg), number=LAUNCHES, repeat=9)
    return min(times) / LAUNCHES * 1e6


def main() -> None:
    code = gcnasm.assemble(ASM / "saxpy.s", target=TARGET)
    times = microseconds_of_calls(code)
    round_trip = times.pop("round trip")
    large_copy = times.pop("large copy")
    launch = microseconds_of_launch(code)
    times[f"hipModuleLaunchKernel, beyond the launch's own {launch:.0f} us"] = times.pop("launch") - launch
    print(f"a bare round trip takes {round_trip:.1f} us")
    for name, time in times.items():
        print(f"{time / round_trip:5.1f} times  {time:6.1f} us  {name}")
    print(f"a large copy runs at {LARGE_BYTES / large_copy / 1e3:.1f} GB/s")


if __name__ == "__main__":
    main()
