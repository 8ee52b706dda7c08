"""Relocation types, and the bytes that each stores. See "Relocation Records" in LLVM's AMDGPU user guide."""

from enum import Enum, IntEnum, auto
from typing import NamedTuple

from gcnasm.isa import BitField


class RelocationType(IntEnum):
    """The guide's R_AMDGPU_ types that gcnasm can apply. A file may hold any other number too."""

    ABS32_LO = 1
    ABS32_HI = 2
    ABS64 = 3
    REL32 = 4
    REL64 = 5
    ABS32 = 6
    GOTPCREL = 7
    GOTPCREL32_LO = 8
    GOTPCREL32_HI = 9
    REL32_LO = 10
    REL32_HI = 11
    RELATIVE64 = 13  # it has no symbol: its addend is an address within the code object


class _Quantity(Enum):
    """What a relocation works out."""

    ADDRESS = auto()  # of the symbol; only the loader knows that
    DISTANCE = auto()  # from the relocated bytes to the symbol
    DISTANCE_TO_GOT = auto()  # from the relocated bytes to the symbol's slot in the global offset table


class _Calculation(NamedTuple):
    """How one type of relocation finds its bytes."""

    quantity: _Quantity
    stored: BitField  # the part of the quantity that is stored


_LOW_DWORD = BitField(0, 32)
_HIGH_DWORD = BitField(32, 32)
_QWORD = BitField(0, 64)

_CALCULATIONS: dict[int, _Calculation] = {
    RelocationType.ABS32_LO: _Calculation(_Quantity.ADDRESS, _LOW_DWORD),
    RelocationType.ABS32_HI: _Calculation(_Quantity.ADDRESS, _HIGH_DWORD),
    RelocationType.ABS64: _Calculation(_Quantity.ADDRESS, _QWORD),
    RelocationType.REL32: _Calculation(_Quantity.DISTANCE, _LOW_DWORD),
    RelocationType.REL64: _Calculation(_Quantity.DISTANCE, _QWORD),
    RelocationType.ABS32: _Calculation(_Quantity.ADDRESS, _LOW_DWORD),
    RelocationType.GOTPCREL: _Calculation(_Quantity.DISTANCE_TO_GOT, _LOW_DWORD),
    RelocationType.GOTPCREL32_LO: _Calculation(_Quantity.DISTANCE_TO_GOT, _LOW_DWORD),
    RelocationType.GOTPCREL32_HI: _Calculation(_Quantity.DISTANCE_TO_GOT, _HIGH_DWORD),
    RelocationType.REL32_LO: _Calculation(_Quantity.DISTANCE, _LOW_DWORD),
    RelocationType.REL32_HI: _Calculation(_Quantity.DISTANCE, _HIGH_DWORD),
    RelocationType.RELATIVE64: _Calculation(_Quantity.ADDRESS, _QWORD),
}


def _types_of(*quantities: _Quantity) -> frozenset[int]:
    return frozenset(kind for kind, calculation in _CALCULATIONS.items() if calculation.quantity in quantities)


ABSOLUTE_TYPES = _types_of(_Quantity.ADDRESS)  # the loader applies these
PC_RELATIVE_TYPES = _types_of(_Quantity.DISTANCE, _Quantity.DISTANCE_TO_GOT)  # the linker applies these
GOT_TYPES = _types_of(_Quantity.DISTANCE_TO_GOT)
POINTER_TYPES = frozenset(kind for kind in ABSOLUTE_TYPES if _CALCULATIONS[kind].stored == _QWORD)


def stored_bytes(kind: int, *, target: int, place: int) -> bytes:
    """The bytes that a relocation of a RelocationType stores at the address `place`.

    `target` is the address that it refers to, addend included: the symbol's, or for one of GOT_TYPES that of its slot.
    """
    quantity, stored = _CALCULATIONS[kind]
    value = target if quantity is _Quantity.ADDRESS else target - place
    return stored.read(value).to_bytes(stored.width // 8, "little")
