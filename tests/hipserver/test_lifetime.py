"""Whichever process ends first, the others end too, and nothing is left behind. A client that lies harms only itself."""

import os
import signal
import stat
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from gcnasm.hipserver import library
from tests.hipserver.building import needs_x86_linux, run
from tests.support import gcnasm_command

pytestmark = needs_x86_linux

SECONDS = 60  # only so that a failure does not hang


@contextmanager
def running(built, temporary, script):
    """Gives `gcnasm exec`, the HIP program that a wrapper has started, and the server. All must then end."""
    command = [sys.executable, "-m", "gcnasm", "exec", "--", "sh", "-c", script]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(
        command, cwd=built, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0
    ) as supervisor:
        program = psutil.Process(int(supervisor.stdout.readline()))
        processes = psutil.Process(supervisor.pid).children(recursive=True)
        (server,) = (process for process in processes if os.getsid(process.pid) == process.pid)
        (folder,) = temporary.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and (folder / "socket").is_socket()
        try:
            yield supervisor, program, server
            deadline = time.monotonic() + SECONDS
            while any(map(is_alive, processes)) and time.monotonic() < deadline:
                time.sleep(0.05)
            assert not any(map(is_alive, processes))
            assert list(temporary.iterdir()) == []
        finally:
            for process in filter(is_alive, processes):
                process.kill()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for_kernel(server):
    """Until the server has worked for a while, which only the endless kernel makes it do."""
    before = server.cpu_times().user
    while server.cpu_times().user < before + 1.5:
        time.sleep(0.05)


def test_ctrl_c_stops_a_kernel_and_says_where(built, tmp_path):
    with running(built, tmp_path, "./kernels forever; echo after") as (supervisor, _, server):
        wait_for_kernel(server)
        os.killpg(supervisor.pid, signal.SIGINT)
        output, errors = supervisor.communicate(timeout=SECONDS)
    assert (supervisor.returncode, output) == (130, "")
    assert "error[interrupted]" in errors and "kernels.hip" in errors and "Traceback" not in errors


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_ending_gcnasm_ends_a_program_behind_a_wrapper(built, tmp_path, number, status):
    with running(built, tmp_path, "./harness6 idle & wait") as (supervisor, _, _):
        supervisor.send_signal(number)
        assert supervisor.wait(SECONDS) == status


@pytest.mark.parametrize("trap", ["", "trap 'sleep 600 &' TERM;"])
def test_the_servers_death_ends_the_program_and_what_its_wrapper_then_starts(built, tmp_path, trap):
    with running(built, tmp_path, f"{trap} ./harness6 idle; sleep 600") as (supervisor, _, server):
        server.kill()
        _, errors = supervisor.communicate(timeout=SECONDS)
    assert supervisor.returncode == 1 and "the emulator's process was killed by SIGKILL" in errors


def test_the_programs_death_ends_its_kernel(built, tmp_path):
    with running(built, tmp_path, "exec ./kernels forever") as (supervisor, program, _):
        program.kill()
        _, errors = supervisor.communicate(timeout=SECONDS)
    assert supervisor.returncode == 137 and "was killed by SIGKILL" in errors


def test_a_client_that_sends_nonsense_is_refused_and_the_next_is_served(built):
    script = f"{sys.executable} {Path(__file__).parent / 'nonsense_client.py'} 15 && ./harness6 module_launches"
    result = gcnasm_command("exec", "--timeout", "1", "--", "sh", "-c", script, cwd=built)
    assert result.stdout == "PASSED\n", result.stderr[-3000:]
    assert "was cut off" in result.stderr and "Traceback" not in result.stderr


def test_a_program_keeps_its_input_its_options_and_its_status():
    result = gcnasm_command("exec", "sh", "-c", "cat; echo $1; exit 3", "sh", "--check", stdin="text\n")
    assert (result.returncode, result.stdout) == (3, "text\n--check\n")
    assert "made no call to HIP" in result.stderr


def test_a_long_temporary_path_and_a_cache_that_cannot_be_written(built, tmp_path):
    temporary = tmp_path / ("long " * 30)
    temporary.mkdir()
    result = run(built, "harness6 module_launches", TMPDIR=str(temporary), GCNASM_CACHE_DIR=os.devnull)
    assert (result.returncode, result.stdout, list(temporary.iterdir())) == (0, "PASSED\n", [])


def test_a_damaged_library_is_built_again(tmp_path, monkeypatch):
    good = library.library_folder()
    monkeypatch.setenv("GCNASM_CACHE_DIR", str(tmp_path))
    damaged = tmp_path / good.name
    subprocess.run(["cp", "-a", good, damaged], check=True)
    (damaged / "libamdhip64.so.6").write_bytes(b"")
    assert library.library_folder() == damaged
    assert (damaged / "libamdhip64.so.6").read_bytes().startswith(b"\x7fELF")
    assert list(tmp_path.iterdir()) == [damaged]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the program"),
        (["--", "no-such-program"], "cannot run no-such-program: No such file"),
        (["--target", "gfx1", "true"], "gfx1"),
        (["--device", "hip", "true"], "run it as it is"),
        (["--timeout", "nan", "true"], "above 0"),
        (["--pad", "-1", "true"], "--pad"),
    ],
)
def test_wrong_usage(arguments, message):
    result = gcnasm_command("exec", *arguments)
    assert result.returncode == 2 and message in result.stderr
