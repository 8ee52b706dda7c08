"""How profiles and traces name an instruction's place."""

from gcnasm.emulator.lowering import LoweredKernel


def location_of(lowered: LoweredKernel, address: int) -> str:
    """Its file and line, or where those are not known, its distance from the kernel's entry."""
    origin = lowered.code.source_map.origin(address)
    return str(origin) if origin else lowered.kernel.name_of(address)
