// saxpy: y[i] = alpha * x[i] + y[i], for i < n.
//
// Grid: ceil(n / block) workgroups, of any block size. One lane does one element.
// Only instructions that every GCN and CDNA target has are used, so there are no macros.

.kernel saxpy, dispatch
.args const f32* x, f32* y, f32 alpha, u32 n
.sgprs block, x:2:4, y:2, alpha, n
.vgprs index, x_at:2, y_at:2, x, y
  s_load_dword s[s_block], s[s_dispatch:s_dispatch+1], 4 // the block's width is in the low half
  s_load_dwordx4 s[s_x:s_y+1], s[s_kernarg:s_kernarg+1], arg_x
  s_load_dwordx2 s[s_alpha:s_n], s[s_kernarg:s_kernarg+1], arg_alpha
  s_waitcnt lgkmcnt(0)
  s_and_b32 s[s_block], s[s_block], 0xffff
  s_mul_i32 s[s_block], s[s_block], s[s_group_x]
  // A multiply-add by 1, because the plain add is spelled differently on gfx8.
  v_mad_u32_u24 v[v_index], v[v_local_x], 1, s[s_block]
  v_cmp_gt_u32 vcc, s[s_n], v[v_index]
  s_and_b64 exec, exec, vcc
  v_mad_u64_u32 v[v_x_at:v_x_at+1], vcc, v[v_index], 4, s[s_x:s_x+1]
  v_mad_u64_u32 v[v_y_at:v_y_at+1], vcc, v[v_index], 4, s[s_y:s_y+1]
  flat_load_dword v[v_x], v[v_x_at:v_x_at+1]
  flat_load_dword v[v_y], v[v_y_at:v_y_at+1]
  s_waitcnt vmcnt(0) lgkmcnt(0)
  v_fma_f32 v[v_y], s[s_alpha], v[v_x], v[v_y]
  flat_store_dword v[v_y_at:v_y_at+1], v[v_y]
  s_endpgm
.end_kernel
