// Waits, barriers and the cures of hazards, in each family's own words.

// At most `count` of the wave's loads from memory are left.
.macro wait_for_loads count=0
  .if GFX >= 12
    s_wait_loadcnt \count
  .else
    s_waitcnt vmcnt(\count)
  .endif
.endm

// The same for its LDS accesses. Before gfx12 they share a counter with scalar loads, so none of those may be pending.
.macro wait_for_lds count=0
  .if GFX >= 12
    s_wait_dscnt \count
  .else
    s_waitcnt lgkmcnt(\count)
  .endif
.endm

.macro wait_for_scalars
  .if GFX >= 12
    s_wait_kmcnt 0
  .else
    s_waitcnt lgkmcnt(0)
  .endif
.endm

// For the loads of `move_global`, which on gfx8 count on lgkmcnt too.
.macro wait_for_global
  .if IS_GFX8
    s_waitcnt vmcnt(0) lgkmcnt(0)
  .else
    wait_for_loads
  .endif
.endm

// Waits for the wave's LDS accesses, and then for the other waves.
.macro barrier
  wait_for_lds
  .if GFX >= 12
    s_barrier_signal -1
    s_barrier_wait -1
  .else
    s_barrier
  .endif
.endm

// Wait states that gfx942 and gfx950 need between a VALU write and some reads.
.macro cdna3_nop count
  .if IS_CDNA3
    s_nop \count
  .endif
.endm

// Goes between a transcendental instruction and the first use of its result.
.macro after_transcendental
  cdna3_nop 0
  .if GFX == 11 && .amdgcn.gfx_generation_minor == 0
    s_waitcnt_depctr depctr_va_vdst(0)
  .endif
.endm

// On gfx12, an SGPR that the VALU has ever read must settle after each write to it. These go before the next read.
.macro after_scalar_write
  .if GFX >= 12
    s_wait_alu depctr_sa_sdst(0)
  .endif
.endm

.macro after_vcc_write
  cdna3_nop 1
  .if GFX >= 12
    s_wait_alu depctr_va_vcc(0)
  .endif
.endm

.macro after_lane_read
  cdna3_nop 1
  .if GFX >= 12
    s_wait_alu depctr_va_sdst(0)
  .endif
.endm

// On gfx10.1, memory instructions read their SGPRs and EXEC late. This goes before a scalar write to any of those.
.macro before_scalar_write
  .if IS_RDNA1
    s_waitcnt_depctr depctr_vm_vsrc(0)
  .endif
.endm

// On gfx10.1, an LDS access and one to memory can pass each other where a branch stands between them. This goes after it.
.macro after_lds_and_branch
  .if IS_RDNA1
    s_waitcnt_vscnt null, 0
  .endif
.endm
