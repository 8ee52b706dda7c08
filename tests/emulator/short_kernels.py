"""Short kernels for the tests of instruments. A body is written on one line, with | between its instructions.

In each, v1 is four times the lane's id in its workgroup, and s[4:5] points to a buffer. A comment can mark a line.
"""

import numpy as np

import gcnasm
from tests.support import kernel_source, load_kernel

START = "s_load_dwordx2 s[4:5], s[0:1], 0\nv_lshlrev_b32 v1, 2, v0\ns_waitcnt lgkmcnt(0)\n"
STORE = "global_store_dword v1, v2, s[4:5]"
WAIT_LGKM = "s_waitcnt lgkmcnt(0)"
WAIT_VM = "s_waitcnt vmcnt(0)"


def text_of(body):
    return START + body.replace("|", "\n") + "\ns_endpgm"


def launch(body, grid=1, block=128, *, check=False, pedantic=False, target="gfx906", **options):
    device = gcnasm.open_device("emu", check=check, pedantic=pedantic)
    kernel = load_kernel(text_of(body), ["int*"], target=target, lds=512, device=device)
    return kernel(grid, block, (np.zeros(1024, np.int32),), **options)


def line_of(body, mark):
    """The number of the line whose comment has a word, or None."""
    for number, line in enumerate(kernel_source(text_of(body)).splitlines(), 1):
        _, _, comment = line.partition(";")
        if mark in comment.split():
            return number
    return None
