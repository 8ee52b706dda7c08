// saxpy: y[i] = alpha * x[i] + y[i], for i < n.
//
// Grid: ceil(n / block) workgroups, of any block size. One lane does one element.

.include "include/portable.inc"

.kernel saxpy, dispatch
.args const f32* x, f32* y, f32 alpha, u32 n
.sgprs block, x:2:4, y:2, alpha, n
.vgprs index, x_at:2, y_at:2, x, y
  s_load_dword s[s_block], s[s_dispatch:s_dispatch+1], 4 // the block's width is in the low half
  s_load_dwordx4 s[s_x:s_y+1], s[s_kernarg:s_kernarg+1], arg_x
  s_load_dwordx2 s[s_alpha:s_n], s[s_kernarg:s_kernarg+1], arg_alpha
  wait_for_scalars
  s_and_b32 s[s_block], s[s_block], 0xffff
  s_mul_i32 s[s_block], s[s_block], s[s_group_x]
  add_u32 v[v_index], s[s_block], v[v_local_x]
  keep_lanes gt_u32, s[s_n], v[v_index]

  multiply_add_wide v_x_at, v[v_index], 4, s[s_x:s_x+1]
  multiply_add_wide v_y_at, v[v_index], 4, s[s_y:s_y+1]
  move_global load, v_x, 4, v_x_at
  move_global load, v_y, 4, v_y_at
  wait_for_global
  v_fma_f32 v[v_y], s[s_alpha], v[v_x], v[v_y]
  move_global store, v_y, 4, v_y_at
  s_endpgm
.end_kernel
