// T5 (RMS) layernorm: rstd = 1 / sqrt(mean(x^2) + eps) along each row, and y = x * rstd * weight.
//
// x and y are f32 or f16, and rstd is f32. COLUMN_ELEMENT is the size of a weight, or 0 for none. `inverse_n` is one
// over the length of a row. include/rows.inc gives the first arguments, the grid and the other symbols.
//
// A row that fits a team's registers is read once, and the weights stay in registers from row to row. A longer one is
// STREAMED, and read twice. A row of 11 takes one lane, so a wave does 64 rows at a step; and since a workgroup takes
// any number of steps, the grid need not grow with the rows.
//
// VGPRs: VALUES of x and as many weights, an offset for each piece, and about 13 others.

.include "include/rows.inc"

.macro load_weights
  .if COLUMN_ELEMENT
    move_columns load, v_weight, s_weight
  .endif
.endm

.kernel t5_layernorm, block=BLOCK, dims=3, flush=-IS_GFX8
  declare_rows
.args const void* x, const void* weight, void* y, f32* rstd, f32 inverse_n, f32 eps
.sgprs x:2:4, weight:2, y:2, rstd:2, inverse_n, eps
.vgprs rstd, x:VALUES:2, weight:VALUES*(COLUMN_ELEMENT&&1):2
  load_arguments s_x, s_eps, arg_x
  start_rows
  start_row_numbers
  start_sums TEAM
  .if !STREAMED
    load_weights
    wait_for_loads
    widen_values v_weight, COLUMN_ELEMENT
  .endif

  each_step .Lrows
    v_mov_b32 v[v_rstd], 0
    each_tile .Lsquares
      load_values v_x, s_x
      wait_for_loads
      widen_values v_x
      add_values v_rstd, v_x, v_x
    next_tile .Lsquares
    sum_lanes v_rstd, TEAM
    inverse_root v_rstd, v_rstd, s_inverse_n, s_eps
    move_row_number store, v_rstd, s_rstd

    each_tile .Lscale
      .if STREAMED
        load_values v_x, s_x
        load_weights
        wait_for_loads
        widen_values v_x
        widen_values v_weight, COLUMN_ELEMENT
      .endif
      times VALUES, v_mul_f32 v[v_x+i], v[v_x+i], v[v_rstd]
      .if COLUMN_ELEMENT
        times VALUES, v_mul_f32 v[v_x+i], v[v_x+i], v[v_weight+i]
      .endif
      store_values v_x, s_y
    next_tile .Lscale
    next_row_numbers
  next_step .Lrows
  s_endpgm
.end_kernel
