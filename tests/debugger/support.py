"""A kernel for the debugger's tests, whose lines are found by their comments."""

from functools import cache

import numpy as np

import gcnasm

# Each lane puts 2 * x[i] in LDS, and after the barrier writes its mirror image's value to y[i].
MIRROR = r"""
.macro double register
  v_add_f32 \register, \register, \register // in double
.endm
.macro scale_and_keep register
  double \register // in scale_and_keep
  ds_write_b32 v[v_own], \register offset:lds_tile // keep
.endm

.kernel mirror, block=128
.args const f32* x, f32* y
.lds f32 tile[128], f32 spare[4]
.sgprs x:2:4, y:2, saved:2
.vgprs own, at, value, other, unused
  s_load_dwordx4 s[s_x:s_y+1], s[s_kernarg:s_kernarg+1], arg_x // first
  v_lshlrev_b32 v[v_own], 2, v[v_local_x]
  v_lshl_add_u32 v[v_at], s[s_group_x], 9, v[v_own]
  s_waitcnt lgkmcnt(0)
  global_load_dword v[v_value], v[v_at], s[s_x:s_x+1] // load
  s_waitcnt vmcnt(0) // wait
  // nothing
  scale_and_keep v[v_value] // call
  s_waitcnt lgkmcnt(0) // after call
  s_barrier // barrier
read_back:
  v_sub_u32 v[v_other], 508, v[v_own] // mirror
  ds_read_b32 v[v_other], v[v_other] offset:lds_tile // read
  s_waitcnt lgkmcnt(0)
  global_store_dword v[v_at], v[v_other], s[s_y:s_y+1] // store
  s_endpgm // end
.end_kernel
"""


def line_of(comment, source=MIRROR):
    (number,) = (number for number, text in enumerate(source.splitlines(), 1) if text.endswith(f"// {comment}"))
    return number


@cache
def kernel_of(source=MIRROR, target="gfx906", **options):
    module = gcnasm.open_device("emu", **options).load(gcnasm.assemble(text=source, target=target))
    (name,) = module
    return module[name]


def mirror_arrays(groups):
    x = np.arange(128 * groups, dtype=np.float32)
    return x, np.zeros_like(x)


def mirrored(x):
    return 2 * x.reshape(-1, 128)[:, ::-1].ravel()


def all_stops(run):
    return list(iter(run.resume, None))
