// Loads and stores of 2 to 32 bytes through one buffer resource, s_buffer, and f16 conversion.

// Aims the resource at `bytes` bytes from a pointer plus a position, which are both numbers of SGPR pairs.
.macro point pointer, position, bytes
  before_scalar_write
  s_add_u32 s[s_buffer], s[\pointer], s[\position]
  s_addc_u32 s[s_buffer+1], s[\pointer+1], s[\position+1]
  s_mov_b32 s[s_buffer+2], \bytes
.endm

// `way` is load or store, and `at` the VGPR that has the offset.
.macro move_piece way, first, bytes, at, offset=0
  .if \bytes > 16
    move_piece \way, \first, 16, \at
    move_piece \way, \first+4, \bytes-16, \at, 16
  .elseif \bytes == 4
    on_buffer \way\()_dword, v[\first], \at, s_buffer, \offset
  .elseif \bytes > 4
    .irp dwords, 2, 3, 4
      .if \bytes == 4 * \dwords
        on_buffer \way\()_dwordx\dwords, v[\first:\first+\dwords-1], \at, s_buffer, \offset
      .endif
    .endr
  .else
    .ifc \way, load
      on_buffer load_ushort, v[\first], \at, s_buffer
    .else
      on_buffer store_short, v[\first], \at, s_buffer
    .endif
  .endif
.endm

// Packed f16 to one f32 a register, in place, so from the top down.
.macro widen first, count
  .set i, \count
  .rept \count
    .set i, i - 1
    widen_half v[\first+i], v[\first+i/2], i%2
  .endr
.endm

.macro narrow first, count
  .set i, 0
  .rept \count
    .if GFX >= 11 && i % 2
      v_fma_mixhi_f16 v[\first+i/2], v[\first+i], 1.0, neg(0)
    .elseif GFX >= 11
      v_fma_mixlo_f16 v[\first+i/2], v[\first+i], 1.0, neg(0)
    .elseif i % 2
      v_cvt_f16_f32_sdwa v[\first+i/2], v[\first+i] dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE
    .else
      v_cvt_f16_f32 v[\first+i/2], v[\first+i]
    .endif
    .set i, i + 1
  .endr
.endm
