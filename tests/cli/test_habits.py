"""What people expect of any command."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from click.shell_completion import ShellComplete

from gcnasm.cli import main
from tests.support import CASES, gcnasm_command, kernel_source, write

COMMAND = [sys.executable, "-m", "gcnasm"]
BAD = ["lint", str(CASES / "sources" / "channel_scale_vega.s"), "--target", "gfx803"]


def on_a_terminal(*arguments, **environment):
    controller, terminal = pty.openpty()
    clean = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    process = subprocess.Popen(
        [*COMMAND, *arguments], stdout=terminal, stderr=terminal, env=clean | {"TERM": "xterm"} | environment
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while piece := os.read(controller, 4096):
            shown += piece
    process.wait()
    os.close(controller)
    return shown.decode()


@pytest.mark.parametrize("name", main.list_commands(None))
def test_help_has_an_example(name):
    assert f"gcnasm {name}" in main.get_command(None, name).help.partition("Example")[2]


@pytest.mark.parametrize("arguments", [BAD, ["targets"]])
def test_colour_is_for_a_terminal_that_wants_it(arguments):
    assert "\x1b[1" in on_a_terminal(*arguments)
    assert "\x1b" not in on_a_terminal(*arguments, NO_COLOR="1")
    result = gcnasm_command(*arguments, FORCE_COLOR="1")
    assert result.stdout and "\x1b" not in result.stdout + result.stderr


def test_a_long_launch_shows_progress_on_a_terminal(tmp_path):
    path = write(tmp_path, kernel_source("again: s_branch again"))
    shown = on_a_terminal("run", path, "--target", "gfx906", "--block", "64", "--timeout", "2", NO_COLOR="1")
    assert "workgroups" in shown.partition("error[timeout]")[0] and "\x1b[3" not in shown


@pytest.mark.parametrize(
    ("arguments", "status"), [(["expand", "-", "--target", "gfx906"], 141), (["isa", "v_"], 141), (["--help"], 1)]
)
def test_a_closed_pipe_ends_quietly(arguments, status):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(
        [*COMMAND, *arguments], input=b".rept 50000\ns_nop 0\n.endr\n", stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (result.stderr, result.returncode) == (b"", status)


@pytest.mark.parametrize("delay", [0, 0.1])
def test_ctrl_c_ends_quietly(delay, tmp_path):
    os.mkfifo(pipe := tmp_path / "k.s")
    process = subprocess.Popen([*COMMAND, "lint", pipe, "--target", "gfx906"], stderr=subprocess.PIPE, text=True)
    pipe.write_text(".rept 900000\ns_nop 0\n.endr\n")  # which returns once the command is reading
    time.sleep(delay)
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[1].strip(), process.returncode) == ("", 130)


@pytest.mark.parametrize(
    ("words", "start", "expected"),
    [
        ([], "dis", "disasm"),
        (["lint", "--target"], "gfx90a", "gfx90a"),
        (["run"], "--sha", "--shared-mem"),
        (["lint", "--ignore"], "missing-w", "missing-wait"),
        (["rules"], "wait-s", "wait-states"),
        (["isa"], "v_mad_u32_u2", "v_mad_u32_u24"),
        (["run", "--device"], "e", "emu"),
    ],
)
def test_completion(words, start, expected):
    found = ShellComplete(main, {}, "gcnasm", "_GCNASM_COMPLETE").get_completions(words, start)
    assert [item.value for item in found] == [expected]
