// Spatial batchnorm's gradients. For each channel of n values, with d = x - mean:
//
//   dbias = sum(dy)    dscale = inv_std * sum(dy * d)    dx = scale * inv_std * (dy - dbias / n - d * inv_std * dscale / n)
//
// x, dy and dx are NCHW, in f32 or f16; all else is f32. The three kernels and their grids are as in
// batchnorm_forward.s: sums by many waves a channel, their totals, and then dx.
//
// VGPRs: VALUES each of x and dy, an offset for each piece, and about 11 others.

.include "include/rows.inc"
.include "include/channels.inc"

.set PARTIAL, 8                     // bytes: v_dbias and v_dscale

// Loads dy and d. Past the edges dy is zero, so d does not matter.
.macro load_step
  load_values v_x, s_x
  load_values v_dy, s_dy
  wait_for_loads PIECES&15
  widen_values v_x
  times VALUES, v_subrev_f32 v[v_x+i], s[s_mean], v[v_x+i]
  wait_for_loads
  widen_values v_dy
.endm

.kernel batchnorm_sums, block=WAVE, dims=3, flush=-IS_GFX8
  declare_rows
.args const void* dy, const void* x, f32* partials, const f32* mean, const f32* inv_std
.sgprs dy:2:4, x:2, partials:2, vectors:4:2, numbers:2:1
.vgprs sums:2, x:VALUES:2, dy:VALUES:2
  name_each s_numbers, s_mean, s_inv_std
  name_each v_sums, v_dbias, v_dscale
  load_arguments s_dy, s_vectors+3, arg_dy
  times 2, v_mov_b32 v[v_sums+i], 0
  start_rows
  load_channel_numbers s_numbers, s_vectors, 2
  each_step .Lsums
    load_step
    add_values v_dbias, v_dy
    add_values v_dscale, v_dy, v_x
  next_step .Lsums
  v_mul_f32 v[v_dscale], s[s_inv_std], v[v_dscale]
  sum_lanes v_dbias, WAVE
  sum_lanes v_dscale, WAVE
  store_partial v_sums, PARTIAL, s_partials
  s_endpgm
.end_kernel

.kernel batchnorm_totals, block=WAVE, dims=3, flush=-IS_GFX8
  declare_channel
.args f32* dscale, f32* dbias
.sgprs dscale:2:4, dbias:2
.vgprs sums:2:1, new:2
  name_each v_sums, v_dbias, v_dscale
  load_arguments s_dscale, s_dbias+1, arg_dscale
  times 2, v_mov_b32 v[v_sums+i], 0
  each_partial .Ltotals, v_new, PARTIAL
    times 2, v_add_f32 v[v_sums+i], v[v_sums+i], v[v_new+i]
  next_partial .Ltotals, PARTIAL
  sum_lanes v_dbias, WAVE
  sum_lanes v_dscale, WAVE
  move_channel store, v_dbias, s_dbias
  move_channel store, v_dscale, s_dscale
  s_endpgm
.end_kernel

.kernel batchnorm_gradient, block=WAVE, dims=3, flush=-IS_GFX8
  declare_rows
.args const void* dy, const void* x, void* dx
.args const f32* mean, const f32* inv_std, const f32* scale, const f32* dscale, const f32* dbias, f32 inverse_n
.sgprs dy:2:4, x:2, dx:2, vectors:10:2, inverse_n, numbers:5:1
.vgprs factor, shift, slope, x:VALUES:2, dy:VALUES:2
  name_each s_numbers, s_mean, s_inv_std, s_scale, s_dscale, s_dbias
  load_arguments s_dy, s_inverse_n, arg_dy
  start_rows
  load_channel_numbers s_numbers, s_vectors, 5
  v_mov_b32 v[v_factor], s[s_inv_std]
  v_mov_b32 v[v_shift], s[s_inverse_n]
  v_mul_f32 v[v_slope], -s[s_dscale], v[v_shift]
  v_mul_f32 v[v_slope], v[v_slope], v[v_factor]
  v_mul_f32 v[v_shift], s[s_dbias], v[v_shift]
  v_mul_f32 v[v_factor], s[s_scale], v[v_factor]
  each_step .Lgradient
    load_step
    times VALUES, v_sub_f32 v[v_dy+i], v[v_dy+i], v[v_shift]
    times VALUES, accumulate v[v_dy+i], v[v_x+i], v[v_slope]
    times VALUES, v_mul_f32 v[v_dy+i], v[v_dy+i], v[v_factor]
    store_values v_dy, s_dx
  next_step .Lgradient
  s_endpgm
.end_kernel
