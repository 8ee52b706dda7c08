// hgemm's products on gfx11 and gfx12. A part is a wave, and a WMMA makes one square from 16 k.
//
// Lane l brings line l % 16 of each operand. On gfx11 it brings all 16 k, so the two halves of the wave read the same. On
// gfx12 each half brings 8 of them.
//
// On gfx12 a lane gets 8 adjacent lines of the first operand, and on gfx11 every other line. So there the lanes bring B's
// lines in the order 0, 8, 1, 9 and so on, which makes the results lie alike.

.if GFX == 11
  .set FRAGMENT, 8                  // VGPRs
.else
  .set FRAGMENT, 4
.endif
.set OPERANDS, (DOWN + ACROSS) * 8  // the lane's results in a row of C pass through these too

.macro declare_sums
  .vgprs sums:SUMS:4
.endm

.macro start_sums
  .if GFX == 11
    v_bfe_u32 v[v_b_read], v[v_local_x], 1, 3
    v_and_b32 v[v_group], 1, v[v_local_x]
    v_lshl_or_b32 v[v_b_read], v[v_group], 3, v[v_b_read]
    v_or_b32 v[v_b_read], v[v_b_read], v[v_spare]
    v_mul_u32_u24 v[v_b_read], PITCH, v[v_b_read]
  .else
    v_and_or_b32 v[v_b_read], v[v_local_x], 15, v[v_spare]
    v_mul_u32_u24 v[v_b_read], PITCH, v[v_b_read]
    v_lshl_add_u32 v[v_a_read], v[v_group], 4, v[v_a_read]
    v_lshl_add_u32 v[v_b_read], v[v_group], 4, v[v_b_read]
  .endif
  times SUMS/2, v_dual_mov_b32 v[v_sums+2*i], 0 :: v_dual_mov_b32 v[v_sums+2*i+1], 0
.endm

// Reads `count` fragments, 16 lines apart, into the registers from `first`.
.macro read_fragments first, count, address, offset
  .set reads, FRAGMENT / 4
  times \count*reads, ds_read_b128 v[\first+4*i:\first+4*i+3], v[\address] offset:\offset+i/reads*16*PITCH+i%reads*16
.endm

.macro multiply_square
  .set a, v_operands + FRAGMENT * down
  .set b, v_operands + FRAGMENT * (DOWN + across)
  .set d, v_sums + sum
  .if BF16
    v_wmma_f32_16x16x16_bf16 v[d:d+7], v[b:b+FRAGMENT-1], v[a:a+FRAGMENT-1], v[d:d+7]
  .else
    v_wmma_f32_16x16x16_f16 v[d:d+7], v[b:b+FRAGMENT-1], v[a:a+FRAGMENT-1], v[d:d+7]
  .endif
.endm

.macro multiply_slice
  .irp bytes, 0, 32
    read_fragments v_operands, DOWN, v_a_read, \bytes
    read_fragments v_operands+FRAGMENT*DOWN, ACROSS, v_b_read, B_SLICE+\bytes
    wait_for_lds
    each_square multiply_square
  .endr
.endm

// Sets `results` to the VGPRs that have the lane's results in row number `down`.
.macro take_row
  .set results, v_sums + ACROSS * RUN * down
.endm
