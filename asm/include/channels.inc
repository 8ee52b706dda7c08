// For the kernels that finish batchnorm's sums: one wave goes through the partial sums of one channel.
//
// Grid: the channels. Block: one wave.

// Each channel has `count` entries of `bytes` bytes in the table `partials`.
.macro declare_channel
  declare_grid
  .args u32 count, const f32* partials
  .sgprs count, partials:2:4, buffer:4, spare:2, position:2
  .vgprs spare:4:2, at
  load_arguments s_count, s_count, arg_count
  load_arguments s_partials, s_partials+1, arg_partials
.endm

// What lies between `each_partial` and `next_partial` runs for an entry in each lane at a time. Those past the end are zeros.
.macro each_partial label, registers, bytes
  raw_buffer s_buffer, 0
  v_mul_u32_u24 v[v_at], \bytes, v[v_local_x]
  s_mov_b64 s[s_position:s_position+1], 0
  wait_for_scalars
  join_grid
  s_mul_i32 s[s_count], s[s_count], \bytes
  add_product s_position, s[s_group_x], s[s_count], s_spare, v_spare
\label:
  point s_partials, s_position, s[s_count]
  move_piece load, \registers, \bytes, v_at
  wait_for_loads
.endm

.macro next_partial label, bytes
  add_wide s_position, WAVE*\bytes
  s_sub_i32 s[s_count], s[s_count], WAVE*\bytes
  s_cmp_gt_i32 s[s_count], 0
  s_cbranch_scc1 \label
  s_mov_b32 s[s_position], s[s_group_x]
  s_mov_b32 s[s_position+1], 0
  s_lshl_b64 s[s_position:s_position+1], s[s_position:s_position+1], 2
.endm

// After the loop, the first lane loads or stores the channel's f32 of a vector. A null vector is passed over.
.macro move_channel way, register, vector
  s_cmp_eq_u64 s[\vector:\vector+1], 0
  s_cselect_b32 s[s_spare], 0, 4
  point \vector, s_position, s[s_spare]
  move_piece \way, \register, 4, v_at
.endm

// In a kernel whose layers are the channels, loads this one's f32 from each of `count` vectors into an SGPR.
.macro load_channel_numbers registers, vectors, count
  s_mov_b32 s[s_spare], s[s_group_z]
  s_mov_b32 s[s_spare+1], 0
  s_lshl_b64 s[s_spare:s_spare+1], s[s_spare:s_spare+1], 2
  times \count, add_wide \vectors+2*i, s[s_spare], s[s_spare+1]
  times \count, s_load_dword s[\registers+i], s[\vectors+2*i:\vectors+2*i+1], 0
  wait_for_scalars
.endm
