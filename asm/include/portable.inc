// What differs between the targets, from gfx803 to gfx1201, behind one name each. On RDNA, waves have 32 lanes.

.ifndef GFX
.set GFX, .amdgcn.gfx_generation_number
.set MODEL, 16 * .amdgcn.gfx_generation_minor + .amdgcn.gfx_generation_stepping     // the last two digits of its name
.set IS_GFX8, GFX == 8
.set IS_CDNA, GFX == 9 && (MODEL >= 0x40 || MODEL == 0x08 || MODEL == 0x0a)
.set IS_CDNA3, IS_CDNA && MODEL >= 0x40                                             // or later
.set IS_RDNA, GFX >= 10
.set IS_RDNA1, GFX == 10 && MODEL < 0x30
.set HAS_FMAC, IS_CDNA || IS_RDNA || (GFX == 9 && MODEL == 0x06)

.set WAVE, 64
.if IS_RDNA
  .set WAVE, 32
.endif

.include "macros.inc"
.include "waits.inc"
.include "masks.inc"

// dst = value / divisor, which is a power of two.
.macro shift_down dst, value, divisor
  log2 \divisor
  v_lshrrev_b32 \dst, logarithm, \value
.endm

// dst = a + b. On gfx8 this overwrites vcc.
.macro add_u32 dst, a, b
  .if IS_GFX8
    v_add_u32 \dst, vcc, \a, \b
  .elseif IS_RDNA
    v_add_nc_u32 \dst, \a, \b
  .else
    v_add_u32 \dst, \a, \b
  .endif
.endm

// dst = a - b, likewise.
.macro subtract_u32 dst, a, b
  .if IS_GFX8
    v_sub_u32 \dst, vcc, \a, \b
  .elseif IS_RDNA
    v_sub_nc_u32 \dst, \a, \b
  .else
    v_sub_u32 \dst, \a, \b
  .endif
.endm

// sum += a * b, with the target's fastest instruction. gfx8's fma runs at a fraction of the rate of its mac.
.macro accumulate sum, a, b
  .if HAS_FMAC
    v_fmac_f32 \sum, \a, \b
  .elseif IS_GFX8
    v_mac_f32 \sum, \a, \b
  .else
    v_fma_f32 \sum, \a, \b, \sum
  .endif
.endm

// dst = a * b + c, likewise.
.macro multiply_add dst, a, b, c
  .if IS_GFX8
    v_mad_f32 \dst, \a, \b, \c
  .else
    v_fma_f32 \dst, \a, \b, \c
  .endif
.endm

// gfx8 checks every LDS address against m0.
.macro open_lds
  .if IS_GFX8
    s_mov_b32 m0, -1
  .endif
.endm

// The SGPR pair numbered `sum` += a * b, unsigned and in 64 bits. It uses the SGPR pair `spare`, and on gfx8,
// which has no scalar high multiply, the VGPR `v_spare`.
.macro add_product sum, a, b, spare, v_spare
  s_mul_i32 s[\spare], \a, \b
  .if IS_GFX8
    v_mov_b32 v[\v_spare], \b
    v_mul_hi_u32 v[\v_spare], \a, v[\v_spare]
    v_readfirstlane_b32 s[\spare+1], v[\v_spare]
  .else
    s_mul_hi_u32 s[\spare+1], \a, \b
  .endif
  s_add_u32 s[\sum], s[\sum], s[\spare]
  s_addc_u32 s[\sum+1], s[\sum+1], s[\spare+1]
.endm

// The same, where b is the SGPR pair numbered `wide`.
.macro add_wide_product sum, a, wide, spare, v_spare
  add_product \sum, \a, s[\wide], \spare, \v_spare
  s_mul_i32 s[\spare], \a, s[\wide+1]
  s_add_u32 s[\sum+1], s[\sum+1], s[\spare]
.endm

// The SGPR pair numbered `sum` += the number whose halves are `low` and `high`.
.macro add_wide sum, low, high=0
  s_add_u32 s[\sum], s[\sum], \low
  s_addc_u32 s[\sum+1], s[\sum+1], \high
.endm

// The same for a VGPR pair; `high` must be a VGPR. It overwrites vcc.
.macro add_wide_vector sum, low, high
  .if IS_GFX8
    v_add_u32 v[\sum], vcc, \low, v[\sum]
    v_addc_u32 v[\sum+1], vcc, \high, v[\sum+1], vcc
  .elseif IS_RDNA
    v_add_co_u32 v[\sum], vcc_lo, \low, v[\sum]
    after_vcc_write
    v_add_co_ci_u32 v[\sum+1], vcc_lo, \high, v[\sum+1], vcc_lo
  .else
    v_add_co_u32 v[\sum], vcc, \low, v[\sum]
    after_vcc_write
    v_addc_co_u32 v[\sum+1], vcc, \high, v[\sum+1], vcc
  .endif
.endm

// The VGPR pair numbered `dst` = a * b + c, where c has 64 bits. It may overwrite vcc.
.macro multiply_add_wide dst, a, b, c
  .if IS_RDNA
    v_mad_u64_u32 v[\dst:\dst+1], null, \a, \b, \c
  .else
    v_mad_u64_u32 v[\dst:\dst+1], vcc, \a, \b, \c
  .endif
.endm

// Loads or stores 1, 2, 4, 8 or 16 bytes at the address in a VGPR pair. gfx8 has only flat_*.
.macro move_global way, first, bytes, address
  .macro move_if size, load, store
    .if \bytes == \size
      .ifc \way, load
        on_global load_\load, v[\first:\first+(\size-1)/4], v[\address:\address+1]
      .else
        on_global store_\store, v[\address:\address+1], v[\first:\first+(\size-1)/4]
      .endif
    .endif
  .endm
  move_if 1, ubyte, byte
  move_if 2, ushort, short
  move_if 4, dword, dword
  move_if 8, dwordx2, dwordx2
  move_if 16, dwordx4, dwordx4
  .purgem move_if
.endm

.macro on_global access, a, b
  .if IS_GFX8
    flat_\access \a, \b
  .else
    global_\access \a, \b, off
  .endif
.endm

// Loads arguments into SGPRs that were declared in the same order, from a multiple of 4, with the widest loads.
.macro load_arguments first, last, offset
  .set next, \first
  .irp dwords, 8, 4, 2
    .rept (\last + 1 - next) / \dwords
      s_load_dwordx\dwords s[next:next+\dwords-1], s[s_kernarg:s_kernarg+1], \offset + 4 * (next - (\first))
      .set next, next + \dwords
    .endr
  .endr
  .if next == \last
    s_load_dword s[next], s[s_kernarg:s_kernarg+1], \offset + 4 * (next - (\first))
  .endif
.endm

// A grid that is past a device's limits is launched in pieces. The first three arguments say where this piece begins,
// and `join_grid`, once they have arrived, makes the workgroup's ids those of the whole.
.macro declare_grid
  .args u32 first_x, u32 first_y, u32 first_z
  .sgprs first:3
  load_arguments s_first, s_first+2, arg_first_x
.endm

.macro join_grid
  times 3, s_add_u32 s[s_group_x+i], s[s_group_x+i], s[s_first+i]
.endm

// Makes the four SGPRs from `resource` a raw buffer of `bytes` bytes. The first two must hold its address.
.macro raw_buffer resource, bytes
  s_mov_b32 s[\resource+2], \bytes
  // Any valid data format will do, since the dword instructions ignore it. RDNA must also be told to check bytes.
  .if IS_RDNA
    s_mov_b32 s[\resource+3], 0x31004000
  .else
    s_mov_b32 s[\resource+3], 0x20000
  .endif
.endm

// A load or store, as in load_dwordx2, at the offset in the VGPR `at`. gfx12 has null in place of a scalar offset of 0.
.macro on_buffer access, data, at, resource, offset=0
  .if GFX >= 12
    buffer_\access \data, v[\at], s[\resource:\resource+3], null offen offset:\offset
  .else
    buffer_\access \data, v[\at], s[\resource:\resource+3], 0 offen offset:\offset
  .endif
.endm

// The f32 of one half of a register that has two f16. SDWA reaches the upper half from gfx803 to gfx10, and op_sel later.
.macro widen_half dst, halves, is_upper
  .if GFX >= 11
    v_fma_mix_f32 \dst, \halves, 1.0, neg(0) op_sel:[\is_upper,0,0] op_sel_hi:[1,0,0]
  .elseif \is_upper
    v_cvt_f32_f16_sdwa \dst, \halves src0_sel:WORD_1
  .else
    v_cvt_f32_f16 \dst, \halves
  .endif
.endm
.endif
