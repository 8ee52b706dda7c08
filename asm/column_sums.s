// Sums down the columns of each part of a matrix, in f32. Part p writes at `sums + p * sums_step` bytes.
//
// With NORMALIZED, these are layernorm's gradients for its weight and bias: the sums of dy * (x - mean) * rstd, and,
// `second` bytes further on, the sums of dy. Without it they are the sums of dy alone, which is how the parts' sums are
// then added up. include/rows.inc gives the first arguments, the grid and the other symbols; TEAM is at most a wave.
//
// VGPRs: VALUES each of x, dy and the two sums, an offset for each piece, and about 12 others.

.set COLUMN_ELEMENT, 4
.include "include/rows.inc"

default NORMALIZED, 1

// Adds the sums of the lanes whose numbers differ from this one's in the bit s_edge / 4.
.macro add_other_team sums
  times VALUES, ds_bpermute_b32 v[v_dy+i], v[v_spare], v[\sums+i]
  wait_for_lds
  times VALUES, v_add_f32 v[\sums+i], v[\sums+i], v[v_dy+i]
.endm

.kernel column_sums, block=WAVE, dims=3, flush=-IS_GFX8
  declare_rows
.args const void* dy, const void* x, const f32* mean, const f32* rstd, f32* sums, u64 sums_step, u64 second
.sgprs dy:2:4, x:2, mean:2, rstd:2, sums:2, sums_step:2, second:2
.vgprs mean, rstd, dy:VALUES:2, plain:VALUES:2, x:VALUES*NORMALIZED:2, scaled:VALUES*NORMALIZED:2
  load_arguments s_dy, s_second+1, arg_dy
  start_rows
  times VALUES, v_mov_b32 v[v_plain+i], 0
  .if NORMALIZED
    times VALUES, v_mov_b32 v[v_scaled+i], 0
    start_row_numbers
  .endif

  each_step .Lrows
    load_values v_dy, s_dy
    .if NORMALIZED
      load_values v_x, s_x
      move_row_number load, v_mean, s_mean
      move_row_number load, v_rstd, s_rstd
    .endif
    wait_for_loads
    widen_values v_dy
    times VALUES, v_add_f32 v[v_plain+i], v[v_plain+i], v[v_dy+i]
    .if NORMALIZED
      share_row_numbers v_mean, v_rstd
      widen_values v_x
      times VALUES, v_sub_f32 v[v_x+i], v[v_x+i], v[v_mean]
      times VALUES, v_mul_f32 v[v_x+i], v[v_x+i], v[v_rstd]
      times VALUES, accumulate v[v_scaled+i], v[v_x+i], v[v_dy+i]
      next_row_numbers
    .endif
  next_step .Lrows

  .if ROWS > 1
    s_mov_b32 s[s_edge], 4 * TEAM
.Lteams:
    v_lshlrev_b32 v[v_spare], 2, v[v_local_x]
    after_scalar_write
    v_xor_b32 v[v_spare], s[s_edge], v[v_spare]
    add_other_team v_plain
    .if NORMALIZED
      add_other_team v_scaled
    .endif
    s_lshl_b32 s[s_edge], s[s_edge], 1
    after_scalar_write
    s_cmp_lt_u32 s[s_edge], 4 * WAVE
    s_cbranch_scc1 .Lteams
    after_lds_and_branch
    keep_first_lanes TEAM           // every team has the totals, and the first stores them
  .endif
  add_wide_product s_sums, s[s_group_x], s_sums_step, s_spare, v_spare
  .if NORMALIZED
    move_columns store, v_scaled, s_sums
    add_wide s_sums, s[s_second], s[s_second+1]
  .endif
  move_columns store, v_plain, s_sums
  s_endpgm
.end_kernel
