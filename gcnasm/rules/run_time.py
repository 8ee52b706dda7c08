"""The ids of what the emulator reports, and the page of each in the manual.

The examples are kernels whose first argument, a buffer, is in s[4:5]. registry.py says how a page is laid out.
"""

# Lint reports these three too, and their pages are in its modules.
INVALID_INSTRUCTION = "invalid-instruction"
MISSING_ENDPGM = "missing-endpgm"
MISSING_WAIT = "missing-wait"

BAD_ACCESS = "bad-access"
BAD_JUMP = "bad-jump"
DEADLOCK = "deadlock"
GPU_FAULT = "gpu-fault"  # the one id that comes from HIP
INTERRUPTED = "interrupted"
NOT_EMULATED = "not-emulated"
TIMEOUT = "timeout"

DIVERGENT_BARRIER = "divergent-barrier"
GLOBAL_RACE = "global-race"
LDS_OUT_OF_RANGE = "lds-out-of-range"
LDS_RACE = "lds-race"
STACK_OVERFLOW = "stack-overflow"
UNDEFINED_LDS = "undefined-lds"
UNDEFINED_REGISTER = "undefined-register"

# What stops a launch, whether or not checks are on.
FAULTS = {
    BAD_ACCESS: """\
A load or store is outside every buffer, writes to read-only memory, or is an atomic that is not aligned.

On a GPU it would fault, or silently use other data. The usual causes are a grid that is larger than the arrays, a wrong
size among the arguments, and a missing mask on the last lanes.

For example, with a buffer of 512 bytes:

    v_lshlrev_b32 v1, 2, v0
    global_store_dword v1, v0, s[4:5] offset:512

Write instead:

    v_lshlrev_b32 v1, 2, v0
    global_store_dword v1, v0, s[4:5]""",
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

The kernel would hang on a GPU. For example, it has a barrier across the whole grid, and the grid is larger than the
device holds at once. Launch no more workgroups than that, and let each loop over the work.""",
    GPU_FAULT: """\
HIP says that a kernel faulted on a GPU. It is the one finding here that is not the emulator's.

The GPU does not say where. Run the same launch on the emulator, which names the line.""",
    INTERRUPTED: """\
Ctrl-C stopped the launch.

That is no fault in itself. The report says where the unfinished waves stood, which shows a loop that never ends.""",
    NOT_EMULATED: """\
A wave reaches an instruction that the emulator cannot run.

The kernel may well be right. The emulator stops so as not to guess a result, and the message says why it lacks the
instruction. The manual's page on coverage says what is left out.""",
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
}

# What `--check` looks for.
CHECKS = {
    DIVERGENT_BARRIER: """\
Waves of one workgroup wait at different barriers.

The hardware only counts the waves that have arrived, so they release each other, and neither barrier orders what it was
meant to. A wave that has ended is not waited for.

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

Out of range, reads give zero and writes are dropped, so on a GPU the only sign is a wrong result.

For example, with 128 work-items and 1,024 bytes of LDS:

    v_lshlrev_b32 v1, 4, v0
    ds_write_b32 v1, v0

Write instead:

    v_lshlrev_b32 v1, 2, v0
    ds_write_b32 v1, v0""",
    LDS_RACE: """\
Two waves use the same LDS byte with no barrier between, one of them writes it, and not both are atomic.

Waves run in any order, so the result can change from run to run.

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
    STACK_OVERFLOW: """\
A dynamic stack grows deeper than HIP allows by default.

HIP gives each lane 1,024 bytes, or the kernel's fixed size if that is more. For example, a recursive function goes past
that. Raise `hipLimitStackSize` with `hipDeviceSetLimit`, or the kernel's `private_segment_fixed_size`.""",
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

Such a register holds what an earlier wave left there. It must be written in every lane that uses it.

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
