// What differs between gfx803, gfx900, gfx906, gfx908, gfx90a and gfx942, behind one name each.

.ifndef IS_GFX8
.set IS_GFX8, .amdgcn.gfx_generation_number == 8
.set IS_CDNA, .amdgcn.gfx_generation_number == 9 && (.amdgcn.gfx_generation_minor >= 4 || .amdgcn.gfx_generation_stepping == 8 || .amdgcn.gfx_generation_stepping == 10)
.set HAS_FMAC, IS_CDNA || (.amdgcn.gfx_generation_number == 9 && .amdgcn.gfx_generation_stepping == 6)

// dst = a + b. On gfx8 this overwrites vcc.
.macro add_u32 dst, a, b
  .if IS_GFX8
    v_add_u32 \dst, vcc, \a, \b
  .else
    v_add_u32 \dst, \a, \b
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

// Makes the four SGPRs from `resource` a raw buffer of `bytes` bytes. The first two must hold its address.
.macro raw_buffer resource, bytes
  s_mov_b32 s[\resource+2], \bytes
  s_mov_b32 s[\resource+3], 0x20000 // any valid data format: the dword instructions ignore it
.endm
.endif
