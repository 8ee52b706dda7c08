"""`gcnasm debug`, through a pipe and through a terminal."""

import os
import pty
import re
import select
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.debugger.support import MIRROR, line_of, mirror_arrays, mirrored
from tests.support import gcnasm_command, write

LAUNCH = ("--target", "gfx906", "--grid", "2", "iota:f32:2x128", "zeros:f32:256")


def debug(folder, commands, *options, source=MIRROR, launch=LAUNCH):
    write(folder, source)
    return gcnasm_command("debug", "k.s", *launch, *options, stdin=commands, cwd=folder)


def answers(folder, commands, **options):
    """What each command has printed, with its spaces closed up. A constant is printed to tell where each answer ends."""
    script = "".join(f"{command}\nprint arg_y\n" for command in commands)
    result = debug(folder, script, **options)
    assert result.stderr == ""
    texts = result.stdout.split("arg_y = 8\n")[:-1]
    return {command: " ".join(text.split()) for command, text in zip(commands, texts, strict=True)}


def test_each_command_answers(tmp_path):
    call, keep = line_of("call"), line_of("keep")
    expected = {
        f"break k.s:{line_of('wait')} if group == 1": f"Breakpoint 1 at k.s:{line_of('wait')} if group == 1",
        "run": f"Breakpoint 1, wave 0 of workgroup 1 k.s:{line_of('wait')}: s_waitcnt vmcnt(0)",
        "info loads": f"v_value (v3): pending since k.s:{line_of('load')}, until `s_waitcnt vmcnt(0)`",
        "next": f"k.s:{call}: scale_and_keep v[v_value] // call => v_add_f32_e32 v3, v3, v3",
        "print/f v_value": "v_value (v3) = [0] 128.0 129.0",
        "p/x v3[63]": f"v_value (v3) in lane 63 = {np.float32(191).view(np.uint32):#x}",
        "p/bf16 v_value.h[0]": "v_value (v3), high half in lane 0 = 128",
        "p/d v_own[32-34]": "v_own (v1) = [32] 128, [33] 132, [34] 136",
        "p v_other[0,1]": "v_other (v4) =",
        "p/a s_y": "s_y (s[6:7]) = y+0x0",
        "p s_x": "s_x (s4) = 0 s_x+1 (s5) = ",
        "p x[1, 2]": "x+0x208 130.0",
        "p exec": "exec = 0xffffffffffffffff (lanes 0-63)",
        "step": f"k.s:{keep}: ds_write_b32",
        "bt": "wave 0 of workgroup 1 is at",
        "display/f v3[1]": "v_value (v3) in lane 1 = 258.0",
        "finish": f"k.s:{line_of('after call')}: s_waitcnt lgkmcnt(0) // after call v_value (v3) in lane 1 = 258.0",
        "display": "",
        "x/4 lds_tile[62]": "lds+0xf8 380.0 382.0 ",
        "x/3 x[254]": "x+0x3f8 254.0 255.0 x ends here",
        "x/2xh s_x+6": "x+0x6 0x3f80 0x0",
        "info lds": "lds: 528 bytes, of which 256 are defined lds_tile: 512 bytes at lds+0x0",
        "continue": "Breakpoint 1, wave 1 of workgroup 1",
        "info waves": f"wave 0 of workgroup 1: waits at the barrier on k.s:{line_of('barrier')}, with lanes 0-63 on * wave 1",
        "wave 0": "In wave 0 of workgroup 1",
        "info registers": "s_kernarg (s0) =",
        "list": f"{line_of('barrier') - 5} ",
        f"until {line_of('read')}": f"Breakpoint 2, wave 0 of workgroup 1 k.s:{line_of('read')}",
        f"tbreak {line_of('store')}": "Breakpoint 3 at",
        "continue 9 # it is hit once": "The launch has ended.",
        "run # again": "Breakpoint 1, wave 0 of workgroup 1",
        "d": "",
        "watch y[255]": "Watchpoint 4 on writes of 4 bytes at y+0x3fc",
        "c": "Watchpoint 4, wave 1 of workgroup 1, in lane 63 y+0x3fc is 256.0, and was 0.0",
        "r": "Watchpoint 4, wave 1 of workgroup 1, in lane 63 y+0x3fc is 256.0, and was 0.0",
        "cont": "The launch has ended.",
        "print y": "y = [254. 252. 250. ... 260. 258. 256.]",
        "help watch": "watch MEMORY",
    }
    found = answers(tmp_path, list(expected))
    assert {command: found[command][: len(start)] for command, start in expected.items()} == expected
    assert re.findall(r"[\d.]+(?=\.0)", found["print/f v_value"]) == [str(value) for value in range(128, 192)]
    assert found["p s_x"].endswith("together they point at x+0x0")
    assert found["p v_other[0,1]"].endswith("? undefined: lanes 0-1")
    assert found["x/4 lds_tile[62]"].count("?") == 3
    assert f"#0 in scale_and_keep at k.s:{keep}: " in found["bt"]
    assert f"#1 in mirror at k.s:{call}: " in found["bt"]


def test_mistakes_are_reported_and_the_next_command_is_read(tmp_path):
    mistakes = ["print v0", "frob", "w", "break", "b 9999", "b 20 if", "x", "x/9q y", "x/99999999 y", "x lds", "info"]
    at_a_stop = [
        "p",
        "p v0[64]",
        "p/z v0",
        "p/f64 v255",
        "p v_at + 16",
        "p x[2,0]",
        "p v[",
        "p \x1b[2J",
        "step 0",
        "wave 9",
        "wave x",
        "x v0",
        "run 3",
    ]
    script = "\ufeff# as Notepad saves it\r\n" + "\r\n".join(
        [*mistakes, "", "start", *at_a_stop, "p v0[5]", "quit", "frob"]
    )
    result = debug(tmp_path, script)
    assert [line.split()[0] for line in result.stderr.splitlines()] == ["error:"] * len(mistakes + at_a_stop)
    assert "\x1b" not in result.stderr
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "v_local_x (v0) in lane 5 = 5")


def test_a_finding_is_shown_with_lanes_that_are_off_marked_and_the_status_is_1(tmp_path):
    source = MIRROR.replace("s_waitcnt vmcnt(0)", "s_mov_b64 exec, 3")
    result = debug(tmp_path, "run\nprint/f v_value[0-3]\n", "--check", source=source)
    assert result.returncode == 1
    for part in (
        "error[missing-wait]",
        "Finding, wave 0",
        "[1] 1.0, [2] 2.0*, [3] 3.0*",
        "* off: lanes 2-3",
        "is pending",
    ):
        assert part in result.stdout


def test_arrays_are_saved_and_compared_at_the_end(tmp_path):
    x, _ = mirror_arrays(2)
    np.save(tmp_path / "x.npy", x)
    result = debug(tmp_path, "run\n", "--save", "y=y.npy", "--expect", "y=x.npy")
    assert result.returncode == 1
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), mirrored(x))


@pytest.mark.parametrize(("options", "script"), [(["--device", "cuda"], ""), ([], "p " + "v" * 5000)])
def test_refusals(tmp_path, options, script):
    result = debug(tmp_path, script, *options)
    assert (result.returncode, result.stderr[:7]) == (2, "error: ")


def test_a_terminal_has_completion_history_and_ctrl_c(tmp_path):
    path = write(tmp_path, MIRROR.replace("s_endpgm", "spin: s_branch spin"))
    keyboard, terminal = pty.openpty()
    # The terminal must be the child's controlling one, or Ctrl-C is only a character.
    start = "import os, runpy; os.login_tty(0); runpy.run_module('gcnasm', run_name='__main__')"
    environment = os.environ | {"TERM": "dumb", "INPUTRC": os.devnull}
    process = subprocess.Popen([sys.executable, "-c", start, "debug", path, *LAUNCH], stdin=terminal, env=environment)

    def after_typing(keys, awaited):
        os.write(keyboard, keys.encode())
        seen = ""
        while not re.search(awaited, seen, re.S):
            assert select.select([keyboard], [], [], 30)[0], seen
            seen += os.read(keyboard, 4096).decode()
        return seen

    try:
        after_typing("", "gcnasm. $")
        assert "Breakpoint 1 at" in after_typing("bre\t read_b\t\r", "Break.*gcnasm. $")
        assert "Breakpoint 2 at" in after_typing("\x1b[A\r", "Break.*gcnasm. $")
        after_typing("run\r", "Break.*gcnasm. $")
        after_typing("step\r", "// read.*gcnasm. $")
        after_typing("\r", "s_waitcnt.*gcnasm. $")
        assert "= 0" in after_typing("p v_ow\t[0]\r", "lane 0.*gcnasm. $")
        after_typing("delete\r", "delete.*gcnasm. $")
        after_typing("continue\r", "continue\r\n")
        time.sleep(0.2)
        while "Interrupted, wave" not in after_typing("\x03", "gcnasm. $"):  # it may have come before the command began
            after_typing("continue\r", "continue\r\n")
            time.sleep(1)
        os.write(keyboard, b"quit\r")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(keyboard)
        os.close(terminal)


def test_a_code_object_shows_its_lines_from_a_source_that_is_not_utf_8(tmp_path):
    (tmp_path / "k.s").write_bytes(MIRROR.replace("// first", "// Größe").encode("latin-1"))
    assert gcnasm_command("build", "k.s", "--target", "gfx906", "-g", "-o", "k.hsaco", cwd=tmp_path).returncode == 0
    result = gcnasm_command("debug", "k.hsaco", *LAUNCH[2:], stdin="start\nlist\n", cwd=tmp_path)
    assert result.stderr == ""
    assert f"k.s:{line_of('first')}: s_load_dwordx4 s[s_x:s_y+1]" in result.stdout
    assert "v_lshlrev_b32 v[v_own]" in result.stdout
