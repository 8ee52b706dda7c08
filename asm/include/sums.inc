// Sums across lanes. EXEC must be full. They use s_spare and four VGPRs from v_spare.

.macro add_neighbour value, control:vararg
  .if !IS_RDNA
    s_nop 1                         // DPP reads a register two cycles too soon for a write just before it
  .endif
  v_add_f32_dpp \value, \value, \value \control
.endm

// Gives every lane the sum of the VGPR numbered `value` over its group of `lanes`, a power of two.
// Over more than a wave, the group is the workgroup, and `start_sums` must have run.
.macro sum_lanes value, lanes
  .if \lanes > 1
    add_neighbour v[\value], quad_perm:[1,0,3,2]
  .endif
  .if \lanes > 2
    add_neighbour v[\value], quad_perm:[2,3,0,1]
  .endif
  .if \lanes > 4
    add_neighbour v[\value], row_half_mirror
  .endif
  .if \lanes > 8
    add_neighbour v[\value], row_mirror
  .endif
  .if \lanes > 16 && IS_RDNA        // all lanes of a row are alike by now, so each takes the first of the other row
    v_mov_b32 v[v_spare], v[\value]
    v_permlanex16_b32 v[v_spare], v[v_spare], 0, 0
    v_add_f32 v[\value], v[\value], v[v_spare]
  .elseif \lanes == 32
    ds_swizzle_b32 v[v_spare], v[\value] offset:swizzle(SWAP,16)
    wait_for_lds
    v_add_f32 v[\value], v[\value], v[v_spare]
  .elseif \lanes > 32
    add_neighbour v[\value], row_bcast:15 row_mask:0xa
    add_neighbour v[\value], row_bcast:31 row_mask:0xc
    cdna3_nop 0
    v_readlane_b32 s[s_spare], v[\value], 63
    after_lane_read
    v_mov_b32 v[\value], s[s_spare]
  .endif
  .if \lanes > WAVE
    // Successive sums take turns at two sets of slots, so that one barrier is enough.
    after_lds_and_branch
    ds_write_b32 v[v_own_slot], v[\value]
    barrier
    .if \lanes == 2 * WAVE
      ds_read_b64 v[v_spare:v_spare+1], v[v_slots]
    .else
      ds_read_b128 v[v_spare:v_spare+3], v[v_slots]
    .endif
    wait_for_lds
    v_add_f32 v[\value], v[v_spare], v[v_spare+1]
    .if \lanes > 2 * WAVE
      times 2, v_add_f32 v[\value], v[\value], v[v_spare+2+i]
    .endif
    .if \lanes > 4 * WAVE
      ds_read_b128 v[v_spare:v_spare+3], v[v_slots] offset:16
      wait_for_lds
      times 4, v_add_f32 v[\value], v[\value], v[v_spare+i]
    .endif
    v_xor_b32 v[v_own_slot], 4*MOST_WAVES, v[v_own_slot]
    v_xor_b32 v[v_slots], 4*MOST_WAVES, v[v_slots]
  .endif
.endm

.macro start_sums lanes
  .if \lanes > WAVE
    .set MOST_WAVES, 256 / WAVE
    .lds f32 wave_sums[2 * MOST_WAVES]
    .vgprs own_slot, slots
    shift_down v[v_own_slot], v[v_local_x], WAVE
    v_lshlrev_b32 v[v_own_slot], 2, v[v_own_slot]
    v_mov_b32 v[v_slots], lds_wave_sums
  .endif
.endm

// dst = 1 / sqrt(sum * factor + eps), where `factor` and `eps` are SGPRs.
.macro inverse_root dst, sum, factor, eps
  v_mul_f32 v[\dst], s[\factor], v[\sum]
  v_add_f32 v[\dst], s[\eps], v[\dst]
  v_rsq_f32 v[\dst], v[\dst]
  after_transcendental
.endm
