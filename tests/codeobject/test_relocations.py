"""The bytes that relocations store, by the table "AMDGPU ELF Relocation Records" in LLVM's AMDGPU user guide."""

import pytest

from gcnasm.codeobject.relocations import RelocationType, stored_bytes

TARGET = 0x0000_0002_0000_1000
PLACE = 0x0000_0003_0000_1010  # so the distance is -0x1_0000_0010
STORED = {
    1: "00001000",
    2: "00000002",
    3: "0000000200001000",
    4: "fffffff0",
    5: "fffffffefffffff0",
    6: "00001000",
    7: "fffffff0",
    8: "fffffff0",
    9: "fffffffe",
    10: "fffffff0",
    11: "fffffffe",
    13: "0000000200001000",
}


@pytest.mark.parametrize("kind", RelocationType, ids=lambda kind: kind.name)
def test_each_type_stores_its_part_of_an_address_or_distance(kind):
    assert stored_bytes(kind, target=TARGET, place=PLACE)[::-1].hex() == STORED[kind]
