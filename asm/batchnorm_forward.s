// Spatial batchnorm for training: y = (x - mean) * inv_std * scale + bias, where mean and
// inv_std = 1 / sqrt(variance + eps) are those of each channel, over the batch and the plane.
//
// x and y are NCHW, in f32 or f16; all else is f32. To include/rows.inc, which gives the first arguments, the grid and
// the symbols, a plane is a row and a channel is a layer. TEAM is at most a wave, so a workgroup is one, and there is
// no LDS and no barrier. A channel is shared among as many waves as will fill the device, hence three kernels.
//
// No sum of x^2 is ever formed: it loses the variance when the mean is far from zero. Lanes, waves and channels each
// keep a count, a mean and a sum of squares about that mean, and these are merged as Chan, Golub and LeVeque do.
//
// VGPRs: VALUES of x, an offset for each piece, and about 14 others.

.include "include/rows.inc"
.include "include/channels.inc"

.set PARTIAL, 12                    // bytes: v_count, v_mean and v_squares

// Merges the statistics of the wave's lanes, and gives the result to all. The first lane must have seen a value.
// Means are taken from that lane's, so that their large common part is never summed.
.macro merge_lanes
  cdna3_nop 0
  v_readfirstlane_b32 s[s_origin], v[v_mean]
  v_mov_b32 v[v_own], v[v_count]
  sum_lanes v_count, WAVE
  v_subrev_f32 v[v_mean], s[s_origin], v[v_mean]
  v_mul_f32 v[v_drift], v[v_own], v[v_mean]
  v_rcp_f32 v[v_spare+1], v[v_count]
  sum_lanes v_drift, WAVE
  v_mul_f32 v[v_drift], v[v_drift], v[v_spare+1]
  v_sub_f32 v[v_mean], v[v_mean], v[v_drift]
  v_mul_f32 v[v_own], v[v_own], v[v_mean]
  accumulate v[v_squares], v[v_own], v[v_mean]
  sum_lanes v_squares, WAVE
  v_add_f32 v[v_mean], s[s_origin], v[v_drift]
.endm

// A lane that has seen nothing yet takes `value` as its mean.
.macro start_mean_at value
  compare eq_u32, 0, v[v_count]
  choose v[v_mean], v[v_mean], v[\value]
.endm

// v_spare = 1 / v_spare, a count; or 1 for a count of 0.
.macro invert_count
  v_max_f32 v[v_spare], 1.0, v[v_spare]
  v_rcp_f32 v[v_spare], v[v_spare]
  after_transcendental
.endm

.kernel batchnorm_statistics, block=WAVE, dims=3, flush=-IS_GFX8
  declare_rows
.args const void* x, f32* partials
.sgprs x:2:4, partials:2, origin
.vgprs partial:3, drift, own, x:VALUES:2
  name_each v_partial, v_count, v_mean, v_squares
  load_arguments s_x, s_partials+1, arg_x
  times 3, v_mov_b32 v[v_partial+i], 0
  start_rows
  each_step .Lstatistics
    load_values v_x, s_x
    v_mov_b32 v[v_drift], 0
    wait_for_loads
    widen_values v_x
    start_mean_at v_x
    each_piece centre_piece v_x, v_mean, v_count
    add_values v_drift, v_x
    add_values v_squares, v_x, v_x
    // The mean moves by drift / count, and the squares about it are less by drift^2 / count.
    v_cvt_f32_u32 v[v_spare], v[v_count]
    invert_count
    v_mul_f32 v[v_spare], v[v_spare], v[v_drift]
    v_add_f32 v[v_mean], v[v_mean], v[v_spare]
    multiply_add v[v_squares], -v[v_spare], v[v_drift], v[v_squares]
  next_step .Lstatistics
  v_cvt_f32_u32 v[v_count], v[v_count]
  merge_lanes
  store_partial v_partial, PARTIAL, s_partials
  s_endpgm
.end_kernel

// running = keep * running + take * value
.macro update_running vector, value, take
  move_channel load, v_own, \vector
  wait_for_loads
  v_mul_f32 v[v_own], s[s_keep], v[v_own]
  accumulate v[v_own], s[\take], v[\value]
  move_channel store, v_own, \vector
.endm

// `keep` is 1 - momentum, and `take_squares` is momentum / (n - 1): the running variance is the unbiased one.
.kernel batchnorm_finish, block=WAVE, dims=3, flush=-IS_GFX8
  declare_channel
.args f32* mean, f32* inv_std, f32* running_mean, f32* running_var
.args f32 inverse_n, f32 eps, f32 keep, f32 momentum, f32 take_squares
.sgprs mean:2:4, inv_std:2, running_mean:2, running_var:2, inverse_n, eps, keep, momentum, take_squares, origin
.vgprs partial:3:1, drift, own, new:3
  name_each v_partial, v_count, v_mean, v_squares
  name_each v_new, v_new_count, v_new_mean, v_new_squares
  load_arguments s_mean, s_take_squares, arg_mean
  times 3, v_mov_b32 v[v_partial+i], 0
  each_partial .Lfinish, v_new, PARTIAL
    start_mean_at v_new_mean
    v_sub_f32 v[v_drift], v[v_new_mean], v[v_mean]
    v_add_f32 v[v_spare], v[v_count], v[v_new_count]
    invert_count
    v_mul_f32 v[v_spare], v[v_spare], v[v_new_count]
    v_mul_f32 v[v_spare], v[v_spare], v[v_drift]
    v_add_f32 v[v_mean], v[v_mean], v[v_spare]
    v_mul_f32 v[v_spare], v[v_spare], v[v_count]
    accumulate v[v_new_squares], v[v_spare], v[v_drift]
    v_add_f32 v[v_squares], v[v_squares], v[v_new_squares]
    v_add_f32 v[v_count], v[v_count], v[v_new_count]
  next_partial .Lfinish, PARTIAL
  merge_lanes
  inverse_root v_drift, v_squares, s_inverse_n, s_eps
  move_channel store, v_mean, s_mean
  move_channel store, v_drift, s_inv_std
  update_running s_running_mean, v_mean, s_momentum
  update_running s_running_var, v_squares, s_take_squares
  s_endpgm
.end_kernel

.kernel batchnorm_apply, block=WAVE, dims=3, flush=-IS_GFX8
  declare_rows
.args const void* x, void* y, const f32* mean, const f32* inv_std, const f32* scale, const f32* bias
.sgprs x:2:4, y:2, vectors:8, numbers:4:1
.vgprs factor, x:VALUES:2
  name_each s_numbers, s_mean, s_inv_std, s_scale, s_bias
  load_arguments s_x, s_vectors+7, arg_x
  start_rows
  load_channel_numbers s_numbers, s_vectors, 4
  v_mov_b32 v[v_factor], s[s_scale]
  v_mul_f32 v[v_factor], s[s_inv_std], v[v_factor]
  each_step .Lapply
    load_values v_x, s_x
    wait_for_loads
    widen_values v_x
    // Folding the mean into the bias would save this subtraction, and cost the digits that it keeps.
    times VALUES, v_subrev_f32 v[v_x+i], s[s_mean], v[v_x+i]
    times VALUES, multiply_add v[v_x+i], v[v_x+i], v[v_factor], s[s_bias]
    store_values v_x, s_y
  next_step .Lapply
  s_endpgm
.end_kernel
