"""The ids of what the emulator reports, and the page of each in the manual.

The examples are kernels whose first argument, a buffer, is in s[4:5]. registry.py says how a page is laid out.
"""

# Lint reports these three too, and their pages are in its modules.
INVALID_INSTRUCTION = "invalid-instruction"
MISSING_ENDPGM = "missing-endpgm"
MISSING_WAIT = "missing-wait"

BAD_ACCESS = "bad-access"
BAD_HOST_REQUEST = "bad-host-request"
BAD_JUMP = "bad-jump"
DEADLOCK = "deadlock"
GPU_FAULT = "gpu-fault"  # the one id that comes from HIP
GRID_SYNC = "grid-sync"
INTERRUPTED = "interrupted"
NOT_EMULATED = "not-emulated"
OUTPUT_LIMIT = "output-limit"
TIMEOUT = "timeout"
TRAP = "trap"

DIVERGENT_BARRIER = "divergent-barrier"
GLOBAL_RACE = "global-race"
LDS_OUT_OF_RANGE = "lds-out-of-range"
LDS_RACE = "lds-race"
MISALIGNED_ACCESS = "misaligned-access"
OFFSET_WRAPS = "offset-wraps"
STACK_OVERFLOW = "stack-overflow"
UNDEFINED_LDS = "undefined-lds"
UNDEFINED_REGISTER = "undefined-register"

# What stops a launch, whether or not checks are on.
FAULTS = {
    BAD_ACCESS: """\
A load or store is outside every buffer, writes to read-only memory, or is an atomic that is not aligned.

On a GPU it would fault, or silently use other data. The usual causes are a grid that is larger than the arrays, a wrong
size among the arguments, and a missing mask on the last lanes. Under checks each buffer lies across a multiple of 4 GB, so
a pointer that is moved without its carry faults too, and the report names the add.

For example, with a buffer of 512 bytes:

    v_lshlrev_b32 v1, 2, v0
    global_store_dword v1, v0, s[4:5] offset:512

Write instead:

    v_lshlrev_b32 v1, 2, v0
    global_store_dword v1, v0, s[4:5]""",
    BAD_HOST_REQUEST: """\
A kernel breaks the rules of printf or malloc, which the host serves.

It has damaged the printf buffer or the hostcall buffer, asked for a service that does not exist, or freed a large block
that is not allocated. On a GPU the text would be lost, or the process would abort. In compiled code, the usual causes are
a store through a wrong pointer and a second `free`.

For example, where s[8:9] is the kernel's printf buffer, whose one format has the id 1 and no arguments:

    v_mov_b32 v1, 0
    v_mov_b32 v2, 4
    v_mov_b32 v3, 7
    global_store_dword v1, v2, s[8:9]
    global_store_dword v1, v3, s[8:9] offset:8

Write instead:

    v_mov_b32 v1, 0
    v_mov_b32 v2, 4
    v_mov_b32 v3, 1
    global_store_dword v1, v2, s[8:9]
    global_store_dword v1, v3, s[8:9] offset:8""",
    BAD_JUMP: """\
A wave jumps to an address where there is no code.

On a GPU it would fault, or run data as instructions. The usual cause is a return address that has been overwritten.

For example:

    s_call_b64 s[8:9], clear
    s_endpgm
    clear: s_mov_b64 s[8:9], 0
    s_setpc_b64 s[8:9]

Write instead:

    s_call_b64 s[8:9], clear
    s_endpgm
    clear: s_mov_b64 s[10:11], 0
    s_setpc_b64 s[8:9]""",
    DEADLOCK: """\
All the workgroups that the device can hold are waiting for one that cannot start.

The kernel would hang on a GPU. The usual cause is a barrier across the whole grid, with a grid that is larger than the
device holds at once. Launch no more workgroups than that and let each loop over the work, or wait only for earlier ones.
In a cooperative launch it means that some workgroups have ended while the others wait at `grid.sync()`. On gfx12 it
is also a workgroup whose waves wait at a barrier that some have not signalled.

For example, where each of 1,000 workgroups counts itself in, and waits until all have:

    s_mov_b64 exec, 1
    v_mov_b32 v1, 0
    v_mov_b32 v2, 1
    global_atomic_add v1, v2, s[4:5]
    again: global_load_dword v3, v1, s[4:5] glc
    s_waitcnt vmcnt(0)
    v_cmp_gt_u32 vcc, 1000, v3
    s_cbranch_vccnz again

Write instead:

    s_mov_b64 exec, 1
    v_mov_b32 v1, 0
    v_mov_b32 v2, 1
    global_atomic_add v1, v2, s[4:5]
    again: global_load_dword v3, v1, s[4:5] glc
    s_waitcnt vmcnt(0)
    v_cmp_gt_u32 vcc, s2, v3
    s_cbranch_vccnz again""",
    GPU_FAULT: """\
HIP says that a kernel faulted on a GPU. It is the one finding here that is not the emulator's.

The GPU does not say where. Run the same launch on the emulator, which names the line.

For example, with a null pointer, which the emulator reports as `bad-access`:

    v_lshlrev_b32 v1, 2, v0
    s_mov_b64 s[4:5], 0
    global_store_dword v1, v0, s[4:5]

Write instead:

    v_lshlrev_b32 v1, 2, v0
    global_store_dword v1, v0, s[4:5]""",
    GRID_SYNC: """\
A wave reaches a barrier across the grid that nothing has set up.

`grid.sync()` needs a cooperative launch, for which the runtime keeps all the workgroups on the device and prepares the
barrier. In any other launch, a GPU would hang or fault. The runtime prepares only GWS resource 0, and from gfx942 on none.

For example, in a cooperative launch of one workgroup:

    s_mov_b32 m0, 0
    v_mov_b32 v2, 0
    ds_gws_barrier v2 offset:1 gds
    s_waitcnt 0

Write instead:

    s_mov_b32 m0, 0
    v_mov_b32 v2, 0
    ds_gws_barrier v2 offset:0 gds
    s_waitcnt 0""",
    INTERRUPTED: """\
Ctrl-C stopped the launch.

That is no fault in itself. The report says where the unfinished waves stood, which shows a loop that never ends.

For example, where the count steps over its end:

    s_mov_b32 s8, 0
    again: s_add_u32 s8, s8, 2
    s_cmp_lg_u32 s8, 7
    s_cbranch_scc1 again

Write instead:

    s_mov_b32 s8, 0
    again: s_add_u32 s8, s8, 2
    s_cmp_lt_u32 s8, 7
    s_cbranch_scc1 again""",
    NOT_EMULATED: """\
A wave reaches an instruction that the emulator cannot run.

The kernel may well be right. The emulator stops so as not to guess a result, and the message says why it lacks the
instruction. The manual's page on coverage says what is left out.

For example, with a counter in GDS:

    v_mov_b32 v1, 0
    ds_add_u32 v1, v0 gds

Write instead:

    v_mov_b32 v1, 0
    global_atomic_add v1, v0, s[4:5]""",
    OUTPUT_LIMIT: """\
A launch prints more than the emulator allows, or fills its printf buffer.

The manual's page on limits has the sizes. Text past the limit stops the launch, so a printf in an endless loop cannot fill
a disk. A full printf buffer is only a note: as on a GPU, the later calls return -1 and print nothing.

For example, where s[8:9] is the kernel's printf buffer, and the format with the id 1 is `%*d`:

    v_mov_b32 v1, 0
    v_mov_b32 v2, 12
    global_store_dword v1, v2, s[8:9]
    v_mov_b32 v2, 1
    v_mov_b32 v3, 1000000000
    global_store_dwordx2 v1, v[2:3], s[8:9] offset:8

Write instead:

    v_mov_b32 v1, 0
    v_mov_b32 v2, 12
    global_store_dword v1, v2, s[8:9]
    v_mov_b32 v2, 1
    v_mov_b32 v3, 10
    global_store_dwordx2 v1, v[2:3], s[8:9] offset:8""",
    TIMEOUT: """\
The launch ran for longer than its time-out.

The report says where the unfinished waves stood. If they are all in one loop, see whether its condition can change.

For example:

    s_mov_b32 s8, 0
    again: s_cmp_lt_u32 s8, 4
    s_cbranch_scc1 again

Write instead:

    s_mov_b32 s8, 0
    again: s_add_u32 s8, s8, 1
    s_cmp_lt_u32 s8, 4
    s_cbranch_scc1 again""",
    TRAP: """\
A wave traps, or fails an assertion.

`assert`, `abort` and `__builtin_trap` all end in `s_trap 2`, on which a GPU stops the kernel and HIP ends the process. The
report of an assertion has its condition and its line. `s_trap` is scalar, so it traps even with no lane on. A debug trap,
`s_trap 3`, is only a note, and the wave goes on, as it does on a GPU with no debugger.

For example, to stop if a work-item's id is 256 or more:

    v_cmp_le_u32 vcc, 256, v0
    s_and_saveexec_b64 s[8:9], vcc
    s_trap 2
    s_mov_b64 exec, s[8:9]

Write instead:

    v_cmp_le_u32 vcc, 256, v0
    s_cbranch_vccz fine
    s_trap 2
    fine:""",
}

# What `--check` looks for.
CHECKS = {
    DIVERGENT_BARRIER: """\
Waves of one workgroup wait at different barriers.

This is a note. The hardware only counts the waves that have arrived, so they release each other, and AMD's attention
kernels give two sets of waves their own code in that way. If it is not meant, neither barrier orders what it should. A
wave that has ended is not waited for.

For example:

    v_cmp_gt_u32 vcc, 64, v0
    s_cbranch_vccz other
    s_barrier
    s_endpgm
    other: s_barrier

Write instead:

    s_barrier
    v_cmp_gt_u32 vcc, 64, v0
    s_cbranch_vccz other
    s_endpgm
    other:""",
    GLOBAL_RACE: """\
Two workgroups use the same byte of a buffer, one of them writes it, and not both are atomic.

Workgroups run in any order, so the result can change from run to run. Give each its own elements, use atomics, or split
the launch in two.

For example, where s2 is the workgroup's id:

    v_mov_b32 v1, 0
    v_mov_b32 v2, s2
    global_store_dword v1, v2, s[4:5]

Write instead:

    v_mov_b32 v2, s2
    v_lshlrev_b32 v1, 2, v2
    global_store_dword v1, v2, s[4:5]""",
    LDS_OUT_OF_RANGE: """\
An LDS access is past the bytes that the workgroup has, static and dynamic together.

Out of range, reads give zero and writes are dropped, so on a GPU the only sign is a wrong result. Tensile's kernels
read far outside LDS to get a zero. So a read is only a note if it is past the most LDS that a workgroup can have, and
1,024 bytes or more from both ends of its own.

For example, with 128 work-items and 1,024 bytes of LDS:

    v_lshlrev_b32 v1, 4, v0
    ds_write_b32 v1, v0

Write instead:

    v_lshlrev_b32 v1, 2, v0
    ds_write_b32 v1, v0""",
    LDS_RACE: """\
Two waves use the same LDS byte with no barrier between, one of them writes it, and not both are atomic.

Waves run in any order, so the result can change from run to run. A flag or a lock that a wave waits for in a loop orders
accesses as a barrier does.

For example, where each of two waves reads what the other has written:

    v_lshlrev_b32 v1, 2, v0
    v_xor_b32 v2, 256, v1
    ds_write_b32 v1, v0
    ds_read_b32 v3, v2

Write instead:

    v_lshlrev_b32 v1, 2, v0
    v_xor_b32 v2, 256, v1
    ds_write_b32 v1, v0
    s_waitcnt lgkmcnt(0)
    s_barrier
    ds_read_b32 v3, v2""",
    MISALIGNED_ACCESS: """\
An LDS or scalar access is not aligned, and the target cannot make it so.

A scalar access drops the two low bits of its base and of each offset. On gfx8 an LDS access must be aligned to its size,
and one of 12 bytes to 16. On later targets only LDS atomics must be.

For example, to get the upper half of a dword:

    s_mov_b32 s8, 2
    s_load_dword s9, s[4:5], s8

Write instead:

    s_load_dword s9, s[4:5], 0
    s_waitcnt lgkmcnt(0)
    s_lshr_b32 s9, s9, 16""",
    OFFSET_WRAPS: """\
A shift, a product or a sum wraps at 32 bits, and its result then goes into an address.

The access lands a multiple of 4 GB from where it should, in the same buffer, so nothing faults. It is reported only if
the buffer is large enough to hold the right address. On the command line, a `zeros` array of that size costs nothing.

For example, to reach element 0x40000000 of a buffer of 5 GB:

    s_mov_b32 s8, 0x40000000
    s_lshl_b32 s8, s8, 2
    s_add_u32 s4, s4, s8
    s_addc_u32 s5, s5, 0
    s_load_dword s10, s[4:5], 0

Write instead:

    s_mov_b64 s[8:9], 0x40000000
    s_lshl_b64 s[8:9], s[8:9], 2
    s_add_u32 s4, s4, s8
    s_addc_u32 s5, s5, s9
    s_load_dword s10, s[4:5], 0""",
    STACK_OVERFLOW: """\
A dynamic stack grows deeper than HIP allows by default.

HIP gives each lane 1,024 bytes, or the kernel's fixed size if that is more. The usual cause is a recursive function.
Raise `hipLimitStackSize` with `hipDeviceSetLimit`, or the kernel's `private_segment_fixed_size`.

For example, on gfx942 with a dynamic stack:

    s_movk_i32 s8, 2000
    scratch_store_dword off, v0, s8

Write instead:

    s_movk_i32 s8, 2000
    scratch_store_dword off, v0, s8
    .amdhsa_private_segment_fixed_size 2048""",
    UNDEFINED_LDS: """\
A value from LDS that nothing has written reaches an address, a branch, EXEC or a buffer.

LDS is not cleared between workgroups, so it holds what an earlier one left there.

For example:

    v_lshlrev_b32 v1, 2, v0
    ds_read_b32 v2, v1
    s_waitcnt lgkmcnt(0)
    global_store_dword v1, v2, s[4:5]

Write instead:

    v_lshlrev_b32 v1, 2, v0
    ds_write_b32 v1, v0
    ds_read_b32 v2, v1
    s_waitcnt lgkmcnt(0)
    global_store_dword v1, v2, s[4:5]""",
    UNDEFINED_REGISTER: """\
A value from a register that nothing has written reaches an address, a branch, EXEC or a buffer.

Such a register holds what an earlier wave left there. It must be written in every lane and byte that is used. A
work-item id that the descriptor does not enable counts too.

For example, where only four lanes write v2:

    v_lshlrev_b32 v1, 2, v0
    s_mov_b64 exec, 15
    v_mov_b32 v2, 1
    s_mov_b64 exec, -1
    global_store_dword v1, v2, s[4:5]

Write instead:

    v_lshlrev_b32 v1, 2, v0
    v_mov_b32 v2, 0
    s_mov_b64 exec, 15
    v_mov_b32 v2, 1
    s_mov_b64 exec, -1
    global_store_dword v1, v2, s[4:5]""",
}
