// saxpy: y[i] = alpha * x[i] + y[i], for i < n.
//
// Grid: ceil(n / block) workgroups, of any block size. One lane does one element.
// Only instructions that every GCN and CDNA target has are used, so there are no macros.

.set s_dispatch, 0
.set s_kernarg, 2
.set s_group_x, 4
.set s_block, 5
.set s_x, 8
.set s_y, 10
.set s_alpha, 12
.set s_n, 13
.set v_local_x, 0
.set v_index, 1
.set v_x_at, 2
.set v_y_at, 4
.set v_x, 6
.set v_y, 7
.set arg_x, 0
.set arg_alpha, 16

.text
.globl saxpy
.p2align 8
.type saxpy,@function
saxpy:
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

.rodata
.p2align 6
.amdhsa_kernel saxpy
  .amdhsa_kernarg_size 24
  .amdhsa_user_sgpr_dispatch_ptr 1
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 14
  .amdhsa_float_denorm_mode_32 3
.end_amdhsa_kernel

.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: saxpy
    .symbol: saxpy.kd
    .kernarg_segment_size: 24
    .kernarg_segment_align: 8
    .group_segment_fixed_size: 0
    .private_segment_fixed_size: 0
    .wavefront_size: 64
    .sgpr_count: 20
    .vgpr_count: 8
    .max_flat_workgroup_size: 1024
    .args:
      - {.name: x, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global, .type_name: "float*"}
      - {.name: !str y, .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global, .type_name: "float*"}
      - {.name: alpha, .offset: 16, .size: 4, .value_kind: by_value, .type_name: float}
      - {.name: !str n, .offset: 20, .size: 4, .value_kind: by_value, .type_name: uint}
...
.end_amdgpu_metadata
