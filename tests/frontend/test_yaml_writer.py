"""The metadata that gcnasm writes, against what clang reads from it."""

import pytest

from gcnasm.frontend.yaml_writer import metadata_block
from tests.support import assemble_text, kernel_source

NAMES = [
    "n",
    "Y",
    "off",
    "12",
    "0x10",
    "1e3",
    "nan",
    ".inf",
    "~",
    "",
    " a: b # c",
    "é中😀",
    'a"\\\n// /* ;\x1b',
    "x " * 200,
]


@pytest.mark.parametrize("is_long", [False, True])
def test_clang_reads_back_what_was_written(is_long):
    source = kernel_source("s_endpgm", ["int"] * len(NAMES))
    document = assemble_text(source).metadata
    (kernel,) = document["amdhsa.kernels"]
    for argument, name in zip(kernel[".args"], NAMES, strict=True):
        argument[".name"] = name
    kernel[".reqd_workgroup_size"] = kernel[".workgroup_size_hint"] = [64, 1, 1]  # one list, which must not be an alias
    kernel[".uses_dynamic_stack"] = False
    if is_long:
        document["amdhsa.printf"] = NAMES * 20
    written = source.partition(".amdgpu_metadata")[0] + "\n".join(metadata_block(document))
    assert assemble_text(written).metadata == document
