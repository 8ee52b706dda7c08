"""What a call to HIP costs under `gcnasm exec`, against a bare round trip between two C processes over a Unix socket.

Run it as `python -m tools.benchmarks.hip_calls`. It needs gcc.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any
from unittest.mock import patch

import gcnasm
from gcnasm.cli import main as gcnasm_main
from gcnasm.files import ASM
from gcnasm.hipserver import Summary, library_folder
from gcnasm.hipserver.server import Server
from gcnasm.runtime import Device, LaunchResult

TARGET = "gfx906"
LARGE_BYTES = 64 << 20  # as in hip_calls.c
WORK_MICROSECONDS = 1000  # in a long round trip, likewise
LAUNCHES = 200  # in each round, likewise


def serve_and_time_launches(arguments: list[str]) -> None:
    """Is `gcnasm`, with the time of each launch on the device printed at the end, in the way that hip_calls.c prints."""
    seconds: list[float] = []
    dispatch = Device.dispatch
    stop = Server.stop

    def timed_dispatch(*args: Any, **options: Any) -> LaunchResult:
        start = time.perf_counter()
        result = dispatch(*args, **options)
        seconds.append(time.perf_counter() - start)
        return result

    def stop_and_print(server: Server) -> Summary:
        for first in range(0, len(seconds), LAUNCHES):
            print(f"on the device\t{1e6 * statistics.fmean(seconds[first : first + LAUNCHES])}", file=sys.stderr)
        return stop(server)

    with patch.object(Device, "dispatch", timed_dispatch), patch.object(Server, "stop", stop_and_print):
        gcnasm_main(arguments)


def microseconds_by_round() -> dict[str, list[float]]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "hip_calls"
        source = Path(__file__).with_suffix(".c")
        subprocess.run(["gcc", "-O2", source, library_folder() / "libamdhip64.so.6", "-o", program], check=True)
        gcnasm.assemble(ASM / "saxpy.s", target=TARGET).save(Path(folder) / "saxpy.co")
        command = [sys.executable, "-m", __spec__.name, "exec", "--target", TARGET, "--", program, f"{folder}/saxpy.co"]
        result = subprocess.run(command, check=True, capture_output=True, text=True)
    times = defaultdict(list)
    for line in (result.stdout + result.stderr).splitlines():
        name, microseconds = line.split("\t")
        times[name].append(float(microseconds))
    return times


def main() -> None:
    times = microseconds_by_round()
    on_device = times.pop("on the device")
    beyond = [whole - own for whole, own in zip(times.pop("launch"), on_device, strict=True)]
    times[f"hipModuleLaunchKernel, beyond the launch's own {statistics.median(on_device):.0f} us"] = beyond
    medians = {name: statistics.median(rounds) for name, rounds in times.items()}
    round_trip = medians.pop("round trip")
    large_copy = medians.pop("large copy")
    long_round_trip = medians.pop("long round trip") - WORK_MICROSECONDS
    print(
        f"a bare round trip takes {round_trip:.1f} us, and {long_round_trip:.1f} us around {WORK_MICROSECONDS} us of work"
    )
    for name, microseconds in medians.items():
        print(f"{microseconds / round_trip:5.1f} times  {microseconds:6.1f} us  {name}")
    print(f"a large copy runs at {LARGE_BYTES / large_copy / 1e3:.1f} GB/s")


if __name__ == "__main__":
    if sys.argv[1:]:
        serve_and_time_launches(sys.argv[1:])
    else:
        main()
