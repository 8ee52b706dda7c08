"""The fields of a buffer resource, which is four dwords in SGPRs. See Vega manual 8.1.8.

Each field's bits are counted within its dword. The third dword is num_records, whole.
"""

from gcnasm.isa.bit_field import BitField

BASE_ADDRESS_BITS = 48  # the first dword, and half of the second

# The second dword.
STRIDE = BitField(16, 14)
SWIZZLE_ENABLE = BitField(31)

# The fourth dword.
DST_SEL_X = BitField(0, 3)  # those for y, z and w follow it
NUM_FORMAT = BitField(12, 3)
DATA_FORMAT = BitField(15, 4)
ELEMENT_SIZE = BitField(19, 2)  # on gfx8 only: 2, 4, 8 or 16 bytes
INDEX_STRIDE = BitField(21, 2)  # 8, 16, 32 or 64 records
ADD_TID = BitField(23)

# The fourth dword on RDNA, whose one format field is the target's `buffer_format`. See RDNA2 manual 8.1.8.
RESOURCE_LEVEL = BitField(24)
OOB_SELECT = BitField(28, 2)
STRUCTURED_BOUNDS = 0  # with this value, an access must end within the stride (RDNA3 manual 9.4.1)
INDEX_BOUNDS = 1  # only the index is checked
NO_BOUNDS = 2  # only a buffer with no records is out of range
RAW_BOUNDS = 3  # num_records counts bytes
FORMAT = BitField(12, 7)  # from gfx11 on, without its highest bit
STRIDE_SCALE = BitField(18, 2)  # on gfx12: 1, 4, 8 or 32 times

# The second dword from gfx11 on. 1 swizzles elements of 4 bytes, and 3 those of 16 (RDNA3 manual 9.6).
SWIZZLE_SIZE = BitField(30, 2)
