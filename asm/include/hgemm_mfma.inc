// hgemm's products on CDNA. A part is a wave, and an MFMA makes one square.
//
// Lane l brings line l % 16 of each operand. Its group, l / 16, says which 8 k of the slice, so a fragment is one 16-byte
// read. gfx950 multiplies all of it at once, and the others in two or four steps. Those then pair up other k than the
// manual's, which does not matter since A and B agree.

.set FRAGMENT, 4                    // VGPRs
.set OPERANDS, (DOWN + ACROSS) * FRAGMENT

.macro declare_sums
  .agprs sums:SUMS
  .vgprs results:ACROSS*RUN:4
.endm

.macro start_sums
  v_lshl_add_u32 v[v_a_read], v[v_group], 4, v[v_a_read]
  v_and_or_b32 v[v_b_read], v[v_local_x], 15, v[v_spare]
  v_mul_u32_u24 v[v_b_read], PITCH, v[v_b_read]
  v_lshl_add_u32 v[v_b_read], v[v_group], 4, v[v_b_read]
  times SUMS, v_accvgpr_write_b32 a[a_sums+i], 0
.endm

// One square, from the `dwords` of its two fragments that begin at number `first`.
.macro multiply_square instruction, dwords, first
  .set a, v_operands + FRAGMENT * down + \first
  .set b, v_operands + FRAGMENT * (DOWN + across) + \first
  .set d, a_sums + sum
  \instruction a[d:d+3], v[b:b+\dwords-1], v[a:a+\dwords-1], a[d:d+3]
.endm

.macro multiply_fragments instruction, dwords
  .set first, 0
  .rept FRAGMENT / \dwords
    each_square multiply_square \instruction, \dwords, first
    .set first, first + \dwords
  .endr
.endm

.macro multiply_slice
  times DOWN, ds_read_b128 v[v_operands+4*i:v_operands+4*i+3], v[v_a_read] offset:16*PITCH*i
  times ACROSS, ds_read_b128 v[v_operands+4*(DOWN+i):v_operands+4*(DOWN+i)+3], v[v_b_read] offset:B_SLICE+16*PITCH*i
  wait_for_lds
  .if MODEL == 0x50 && BF16
    multiply_fragments v_mfma_f32_16x16x32_bf16, 4
  .elseif MODEL == 0x50
    multiply_fragments v_mfma_f32_16x16x32_f16, 4
  .elseif !BF16
    multiply_fragments v_mfma_f32_16x16x16f16, 2
  .elseif MODEL == 0x08
    multiply_fragments v_mfma_f32_16x16x8bf16, 1
  .else
    multiply_fragments v_mfma_f32_16x16x16bf16_1k, 2
  .endif
.endm

// Sets `results` to the VGPRs that have the lane's results in row number `down`.
.macro take_row
  .set results, v_results
  times ACROSS*RUN, v_accvgpr_read_b32 v[results+i], a[a_sums+ACROSS*RUN*down+i]
.endm
