// x[i] = i + offset, for each i below n.
.kernel fill
.args i32* x, i32 n
  s_load_dwordx2 s[8:9], s[s_kernarg:s_kernarg+1], arg_x
  s_load_dword s10, s[s_kernarg:s_kernarg+1], arg_n
  s_getpc_b64 s[12:13]
  s_add_u32 s12, s12, offset@rel32@lo+4
  s_addc_u32 s13, s13, offset@rel32@hi+12
  s_load_dword s11, s[12:13], 0
  v_lshl_add_u32 v0, s[s_group_x], 6, v0
  s_waitcnt lgkmcnt(0)
  v_cmpx_gt_i32 vcc, s10, v0
  v_lshlrev_b32 v1, 2, v0
  v_add_u32 v2, s11, v0
  global_store_dword v1, v2, s[8:9]
  s_endpgm
.end_kernel

.data
.protected offset
.globl offset
.type offset, @object
.size offset, 4
offset: .long 0
