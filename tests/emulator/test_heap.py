"""Device-side malloc and free, with the allocator of AMD's device library."""

import numpy as np
import pytest

import gcnasm
from gcnasm import limits
from tests.emulator.device_library import build, launch

SOURCE = """
DEVICE int *__ockl_dm_alloc(u64);
DEVICE void __ockl_dm_dealloc(int *);
DEVICE int length() { return ITEM % 50 ? 1 + ITEM % 90 : 2000; }

KERNEL take(int **blocks) {
    int *spare = __ockl_dm_alloc(4 * length());
    for (int i = 0; i < length(); i++) spare[i] = -1;
    __ockl_dm_dealloc(spare);
    blocks[ITEM] = __ockl_dm_alloc(4 * length());
    for (int i = 0; i < length(); i++) blocks[ITEM][i] = ITEM;
}
KERNEL sum_and_free(int **blocks, int *sums) {
    for (int i = 0; i < length(); i++) sums[ITEM] += blocks[ITEM][i];
    __ockl_dm_dealloc(blocks[ITEM]);
}
KERNEL allocate(int **blocks, int size) { blocks[ITEM] = __ockl_dm_alloc(size); }
KERNEL release(int **blocks) { __ockl_dm_dealloc(blocks[ITEM]); }
KERNEL touch(int **blocks, int index) { blocks[ITEM][index] = 1; }
"""


def module_and_blocks(target="gfx906", version=5, **options):
    device = gcnasm.open_device("emu", **options)
    return device.load(build(SOURCE, target, version=version)), device.to_device(np.zeros(512, np.uint64))


@pytest.mark.parametrize(
    ("target", "version", "options"),
    [("gfx90a", 5, {"threads": 3}), ("gfx906", 5, {"pedantic": True}), ("gfx906", 4, {})],
)
def test_blocks_last_from_one_launch_to_the_next(target, version, options):
    module, blocks = module_and_blocks(target, version, **options)
    sums = module.device.to_device(np.zeros(512, np.int32))
    assert launch(module["take"], 4, 128, blocks).findings == []
    assert launch(module["sum_and_free"], 4, 128, blocks, sums).findings == []
    items = np.arange(512)
    np.testing.assert_array_equal(sums.to_host(), items * np.where(items % 50, 1 + items % 90, 2000))


def test_a_large_block_has_bounds_and_can_be_freed_once():
    module, blocks = module_and_blocks()
    launch(module["allocate"], 1, 1, blocks, 5000)
    assert launch(module["touch"], 1, 1, blocks, 1249).findings == []
    (finding,) = launch(module["touch"], 1, 1, blocks, 1250).findings
    assert "device-side malloc (5,000 bytes), which is past its end" in finding.message
    assert launch(module["release"], 1, 1, blocks).findings == []
    assert launch(module["touch"], 1, 1, blocks, 0).rules == {"bad-access"}
    (finding,) = launch(module["release"], 1, 1, blocks).findings
    assert finding.rule == "bad-host-request"
    assert "freed already" in finding.message


@pytest.mark.parametrize(("limit", "value"), [("HEAP_BYTES", 10 * 8192), ("HEAP_BLOCKS", 10)])
def test_malloc_gives_null_at_a_limit_until_something_is_freed(limit, value, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    module, blocks = module_and_blocks()
    for _ in range(2):
        assert launch(module["allocate"], 1, 64, blocks, 5000).findings == []
        assert np.count_nonzero(blocks.to_host()) == 10
        assert launch(module["release"], 1, 64, blocks).findings == []
