// Layernorm's gradient for its input. Along each row, with d = x - mean and g = dy * weight:
//
//   dx = rstd * (g - mean(g) - d * rstd^2 * mean(g * d))
//
// x, dy and dx are f32 or f16, and mean and rstd f32. With SAVED they are read; otherwise they are computed, the
// variance in a pass of its own for accuracy, and written for column_sums.s, which makes the other two gradients.
// include/rows.inc gives the first arguments, the grid and the other symbols.
//
// A row that fits a team's registers is read once. A STREAMED one is read in two passes, and x in a third for its mean.
//
// VGPRs: VALUES each of x, dy and the weights, an offset for each piece, and about 16 others.

.include "include/rows.inc"

default SAVED, 0

.macro load_row with_x
  .if \with_x
    load_values v_x, s_x
  .endif
  load_values v_g, s_dy
  .if STREAMED && COLUMN_ELEMENT
    move_columns load, v_weight, s_weight
  .endif
  wait_for_loads
  .if \with_x
    widen_values v_x
  .endif
  widen_values v_g
  .if STREAMED
    widen_values v_weight, COLUMN_ELEMENT
  .endif
  .if COLUMN_ELEMENT
    times VALUES, v_mul_f32 v[v_g+i], v[v_g+i], v[v_weight+i]
  .endif
.endm

.macro row_mean sum
  sum_lanes \sum, TEAM
  v_mul_f32 v[\sum], s[s_inverse_n], v[\sum]
.endm

.kernel layernorm_backward, block=BLOCK, dims=3, flush=-IS_GFX8
  declare_rows
.args const void* dy, const void* x, const void* weight, f32* mean, f32* rstd, void* dx, f32 inverse_n, f32 eps
.sgprs dy:2:4, x:2, weight:2, mean:2, rstd:2, dx:2, inverse_n, eps
.vgprs mean, rstd, shift, slope, x:VALUES:2, g:VALUES:2, weight:VALUES*(COLUMN_ELEMENT&&1):2
  load_arguments s_dy, s_eps, arg_dy
  start_rows
  start_row_numbers
  start_sums TEAM
  .if !STREAMED && COLUMN_ELEMENT
    move_columns load, v_weight, s_weight
    wait_for_loads
    widen_values v_weight, COLUMN_ELEMENT
  .endif

  each_step .Lrows
    .if SAVED
      move_row_number load, v_mean, s_mean
      move_row_number load, v_rstd, s_rstd
      wait_for_loads
      share_row_numbers v_mean, v_rstd
    .else
      v_mov_b32 v[v_mean], 0
      v_mov_b32 v[v_rstd], 0
      each_tile .Lmean
        load_values v_x, s_x
        wait_for_loads
        widen_values v_x
        add_values v_mean, v_x
      next_tile .Lmean
      row_mean v_mean
    .endif

    v_mov_b32 v[v_shift], 0
    v_mov_b32 v[v_slope], 0
    each_tile .Lsums
      load_row SAVED||STREAMED
      .if SAVED                     // past the edges g is zero, so d does not matter
        times VALUES, v_sub_f32 v[v_x+i], v[v_x+i], v[v_mean]
      .else
        each_piece centre_piece v_x, v_mean
        add_values v_rstd, v_x, v_x
      .endif
      add_values v_shift, v_g
      add_values v_slope, v_g, v_x
    next_tile .Lsums
    .if !SAVED
      sum_lanes v_rstd, TEAM
      inverse_root v_rstd, v_rstd, s_inverse_n, s_eps
      move_row_number store, v_mean, s_mean
      move_row_number store, v_rstd, s_rstd
    .endif
    row_mean v_shift
    row_mean v_slope
    v_mul_f32 v[v_slope], v[v_slope], v[v_rstd]
    v_mul_f32 v[v_slope], v[v_slope], -v[v_rstd]

    each_tile .Lgradient
      .if STREAMED
        load_row 1
        times VALUES, v_sub_f32 v[v_x+i], v[v_x+i], v[v_mean]
      .endif
      times VALUES, v_sub_f32 v[v_g+i], v[v_g+i], v[v_shift]
      times VALUES, accumulate v[v_g+i], v[v_x+i], v[v_slope]
      times VALUES, v_mul_f32 v[v_g+i], v[v_g+i], v[v_rstd]
      store_values v_g, s_dx
    next_tile .Lgradient
    next_row_numbers
  next_step .Lrows
  s_endpgm
.end_kernel
