"""Scalar loads and stores. Every thread makes the same one."""

from gcnasm.emulator.backends.cuda import stops
from gcnasm.emulator.backends.cuda.bodies.memory import global_space
from gcnasm.emulator.backends.cuda.bodies.registry import implements
from gcnasm.emulator.backends.cuda.records import (
    CONSTANT_KERNARG_BYTES,
    KERNARG_ADDRESS,
    PACKET_ADDRESS,
    PACKET_BYTES,
    Stop,
)
from gcnasm.emulator.backends.cuda.warp import Warp
from gcnasm.emulator.ir import U32, U64, Int
from gcnasm.emulator.ir.ops import Op, Storage
from gcnasm.emulator.semantics import memory
from gcnasm.isa import registers as reg
from gcnasm.runtime.kernarg import segment_size

_GLOBAL = frozenset({Storage.GLOBAL})


def _pointer(warp: Warp, op: Op, address: U64, size: U32, *, writes: bool) -> Int:
    """It stops the wave if the bytes are outside every buffer."""
    fn = warp.fn
    warp.order_access(_GLOBAL, writes=writes)
    span = warp.memory.global_span(address, size, writes=writes)
    with fn.when(fn.anywhere(~span.in_bounds & (size != 0)), likely=False):
        stops.stop(fn, Stop.BAD_WRITE if writes else Stop.BAD_READ, op.address, address, size)
    return span.pointer


def _bytes_moved(warp: Warp, op: Op, dwords: int) -> U32:
    """A dword of which any byte is in range is moved whole."""
    return ((warp.scalar(op.arg("in_range")) + 3) & ~3).min(4 * dwords)


def _load(warp: Warp, op: Op, address: U64, size: U32, dwords: int) -> None:
    pointer = _pointer(warp, op, address, size, writes=False)
    for dword in range(dwords):
        text = f"@$1 ld.{global_space(warp, op)}.u32 $0, [$2+{4 * dword}];"
        (value,) = warp.fn.ptx_updating([size.like(0)], text, size > 4 * dword, pointer)
        warp.set_scalar(op.arg("data") + dword, value)


@implements(memory.scalar_load)
def scalar_load(warp: Warp, op: Op, dwords: int) -> None:
    _load(warp, op, warp.pair(op.arg("address")), _bytes_moved(warp, op, dwords), dwords)


@implements(memory.scalar_load_at_offset)
def scalar_load_at_offset(warp: Warp, op: Op, dwords: int) -> None:
    fn = warp.fn
    base = warp.pair(op.arg("base"))
    offset = op.arg("offset") & ~3
    kernarg_bytes = min(segment_size(warp.lowered.kernel), CONSTANT_KERNARG_BYTES)
    for name, start, size in (("kernarg", KERNARG_ADDRESS, kernarg_bytes), ("packet", PACKET_ADDRESS, PACKET_BYTES)):
        if base.ref == U64.literal(start) and 0 <= offset <= size - 4 * dwords:
            for dword in range(dwords):
                warp.set_scalar(op.arg("data") + dword, fn.of_launch(U32, name, offset + 4 * dword))
            return
    constant = fn.constant(U32, offset)
    address, _ = memory.scalar_address(base, constant.like(0), constant, low_bits=constant.like(3))
    _load(warp, op, address, constant.like(4 * dwords), dwords)


@implements(memory.scalar_load_part)
def scalar_load_part(warp: Warp, op: Op, size: int, is_signed: bool) -> None:
    in_range = warp.scalar(op.arg("in_range")) >= size
    moved = in_range.select(warp.fn.constant(U32, size), 0)
    pointer = _pointer(warp, op, warp.pair(op.arg("address")), moved, writes=False)
    text = f"@$1 ld.{global_space(warp, op)}.{'s' if is_signed else 'u'}{8 * size} $0, [$2];"
    (value,) = warp.fn.ptx_updating([moved.like(0)], text, in_range, pointer)
    warp.set_scalar(op.arg("data"), value)


@implements(memory.scalar_store)
def scalar_store(warp: Warp, op: Op, dwords: int) -> None:
    size = _bytes_moved(warp, op, dwords)
    data = [warp.scalar(op.arg("data") + dword) for dword in range(dwords)]
    pointer = _pointer(warp, op, warp.pair(op.arg("address")), size, writes=True)
    for dword, value in enumerate(data):
        warp.fn.ptx_effect(
            f"@$0 st.{global_space(warp, op)}.u32 [$1+{4 * dword}], $2;", size > 4 * dword, pointer, value
        )


@implements(memory.lds_direct)
def lds_direct(warp: Warp, op: Op) -> None:
    fn = warp.fn
    m0 = warp.scalar(reg.M0)
    warp.order_access(frozenset({Storage.LDS}), writes=False)
    pointer = warp.memory.lds_pointer(m0.low(16).min(warp.memory.lds_bytes()))
    dword = m0.like(0)
    for byte in range(4):  # it need not be aligned
        (value,) = fn.ptx_updating([m0.like(0)], f"ld.shared.u8 $0, [$1+{byte}];", pointer)
        dword |= value << (8 * byte)
    warp.set_scalar(op.arg("result"), memory.lds_direct_value(dword, m0))
