"""The slots that ops read and write: a wave's registers, and room beside them for lowering's own values."""

# Scalar slots are numbered as in isa/registers.py. The numbers of inline constants are free for other uses.
SCALAR_TEMPS = 128  # the first of those that live within one instruction
MODE = 200
DISCARD = 202  # for a result that nothing wants
SCALAR_SLOTS = 256  # the kernel's constants follow, in two slots each
CONSTANT_SLOTS = 1 << 18

# Vector slots are the VGPRs, then the AGPRs, then temporaries that live within one instruction.
VECTOR_TEMPS = 512
INSTRUMENT_TEMPS = VECTOR_TEMPS + 80  # lowering needs the most for an indexed matrix instruction
VECTOR_SLOTS = INSTRUMENT_TEMPS + 3

# The upper dword of a flat address that reaches LDS, and of one that reaches scratch.
SHARED_APERTURE = 1 << 16
PRIVATE_APERTURE = 2 << 16
PAST_ANY_LDS = 1 << 18  # an LDS address that is out of range on every target
