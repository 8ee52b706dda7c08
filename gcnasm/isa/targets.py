"""Processors, their limits, and target ids such as gfx906:xnack-."""

import re
import tomllib
from dataclasses import dataclass, field, replace
from functools import cache

from gcnasm.diagnostics import UsageError, did_you_mean, join
from gcnasm.files import ISA_TABLES

TRIPLE = "amdgcn-amd-amdhsa"
GCN_FAMILIES = ("gfx8", "gfx9", "cdna")


@dataclass(frozen=True)
class Target:
    """A processor, and the modes it is built for. None means either. isa_tables/targets.toml explains the limits."""

    name: str
    family: str
    mach: int
    modes: list[str] = field(compare=False)
    compute_units: int
    wave_size: int
    lds_bytes: int
    lds_granule: int
    sgprs: int
    vgprs: int
    agprs: int
    vgpr_file: int
    vgpr_granule: int
    simds: int
    waves_per_simd: int
    unified_vgprs: bool
    aligned_vgprs: bool
    architected_scratch: bool
    packed_ids: bool
    unpacked_d16: bool
    constant_bus: int
    offsets: dict[str, list[int]] = field(compare=False)
    generic: list[str] = field(compare=False)
    stepping: int
    clang: int
    product: str = ""
    sramecc: bool | None = None
    xnack: bool | None = None

    def __str__(self) -> str:
        settings = (("sramecc", self.sramecc), ("xnack", self.xnack))
        return self.name + "".join(f":{mode}{'+' if on else '-'}" for mode, on in settings if on is not None)

    def __repr__(self) -> str:
        return f"<Target {self}>"

    @property
    def is_gcn(self) -> bool:
        """True for gfx8, gfx9 and CDNA, whose machine code gcnasm decodes."""
        return self.family in GCN_FAMILIES

    @property
    def version(self) -> tuple[int, int, int]:
        digits = (self.generic[0] if self.generic else self.name).removeprefix("gfx")
        return int(digits[:-2]), int(digits[-2]), self.stepping if self.generic else int(digits[-1], 16)

    def runs(self, code: "Target") -> bool:
        """Whether a device of this target can run code built for the other."""
        modes = ((self.xnack, code.xnack), (self.sramecc, code.sramecc))
        same_modes = all(ours is None or theirs is None or ours == theirs for ours, theirs in modes)
        return same_modes and (self.name == code.name or self.name in code.generic)


@cache
def all_targets() -> dict[str, Target]:
    data = tomllib.loads((ISA_TABLES / "targets.toml").read_text(encoding="utf-8"))
    return {
        name: Target(name=name, **data["defaults"] | data["family"][own["family"]] | own)
        for name, own in data["target"].items()
    }


def parse_target(text: str | Target) -> Target:
    """Reads `gfx906`, `gfx906:sramecc+:xnack-`, or either after a triple."""
    if isinstance(text, Target):
        return text
    if not isinstance(text, str):
        raise UsageError(f"a target is a name such as 'gfx906', not {text!r}")
    name, *settings = re.sub(r"^.*amdhsa-+", "", text.strip().lower()).split(":")
    target = all_targets().get(name)
    if target is None:
        hint = did_you_mean(name, all_targets()) or "a target looks like gfx906 or gfx906:xnack-;"
        raise UsageError(f"unknown target {text!r}: {hint} `gcnasm targets` lists them")
    for setting in settings:
        mode, sign = setting[:-1], setting[-1:]
        if mode not in target.modes or sign not in ("+", "-"):
            valid = join((f"{mode}{sign}" for mode in target.modes for sign in "+-"), "or")
            raise UsageError(f"{name} has no mode {setting!r}: it takes {valid or 'none'}")
        target = replace(target, xnack=sign == "+") if mode == "xnack" else replace(target, sramecc=sign == "+")
    return target


def describe_targets(names: set[str]) -> str:
    """Names a set of processors briefly, as in 'gfx900 to gfx950 and gfx1030'."""
    runs: list[list[str]] = [[]]
    for name, target in all_targets().items():
        if name in names and not target.generic:
            runs[-1].append(name)
        elif runs[-1]:
            runs.append([])
    return join(part for run in runs for part in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else run))
