// Lane masks, which are a pair of SGPRs in a wave of 64 lanes and one SGPR in a wave of 32.

.set MASK, WAVE / 32                // SGPRs

// vcc = a `test` b, where the test is as in lt_i32.
.macro compare test, a, b
  .if WAVE == 64
    v_cmp_\test vcc, \a, \b
  .else
    v_cmp_\test vcc_lo, \a, \b
  .endif
.endm

// dst = vcc ? yes : no
.macro choose dst, no, yes
  after_vcc_write
  .if WAVE == 64
    v_cndmask_b32 \dst, \no, \yes, vcc
  .else
    v_cndmask_b32 \dst, \no, \yes, vcc_lo
  .endif
.endm

// Turns off the lanes that fail a comparison. It may overwrite vcc.
.macro keep_lanes test, a, b
  .if WAVE == 64
    v_cmpx_\test vcc, \a, \b
  .else
    .if IS_RDNA1
      s_waitcnt_depctr depctr_sa_sdst(0)
    .endif
    v_cmpx_\test \a, \b
  .endif
.endm

.macro keep_first_lanes count
  before_scalar_write
  .if WAVE == 64
    s_bfm_b64 exec, \count, 0
  .else
    s_bfm_b32 exec_lo, \count, 0
  .endif
.endm

.macro all_lanes_on
  before_scalar_write
  .if WAVE == 64
    s_mov_b64 exec, -1
  .else
    s_mov_b32 exec_lo, -1
  .endif
.endm

// The mask from the SGPR numbered `mask` = vcc, or EXEC.
.macro save_mask mask, source
  .if WAVE == 64
    s_mov_b64 s[\mask:\mask+1], \source
  .else
    s_mov_b32 s[\mask], \source\()_lo
  .endif
.endm

// EXEC = the lanes that one mask has, or that two both have.
.macro set_exec mask, other
  before_scalar_write
  after_scalar_write
  .ifb \other
    .if WAVE == 64
      s_mov_b64 exec, s[\mask:\mask+1]
    .else
      s_mov_b32 exec_lo, s[\mask]
    .endif
  .elseif WAVE == 64
    s_and_b64 exec, s[\mask:\mask+1], s[\other:\other+1]
  .else
    s_and_b32 exec_lo, s[\mask], s[\other]
  .endif
.endm
