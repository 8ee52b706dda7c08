"""Processors, their limits, and target ids such as gfx906:xnack-."""

import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache

from gcnasm.diagnostics import UsageError, did_you_mean, join
from gcnasm.files import ISA_TABLES

TRIPLE = "amdgcn-amd-amdhsa"
# What stands before the processor in amdgcn-amd-amdhsa--gfx942, or in a later LLVM's amdgpu9.42-amd-amdhsa-unknown-gfx942.
_TRIPLE = re.compile(r"^.*amdhsa-+(?:\w+-(?=gfx))?")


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
    fixed_sgprs: bool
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
    withdrawn: dict[str, int] = field(compare=False)
    inst_pref_bits: int
    stepping: int
    clang: int
    product: str = ""
    sramecc: bool | None = None
    xnack: bool | None = None
    written_as: str = field(default="", compare=False)  # the withdrawn processor that was named, if one was

    def __str__(self) -> str:
        settings = (("sramecc", self.sramecc), ("xnack", self.xnack))
        return self.name + "".join(f":{mode}{'+' if on else '-'}" for mode, on in settings if on is not None)

    def __repr__(self) -> str:
        return f"<Target {self}>"

    @property
    def as_written(self) -> str:
        """The id, with the name of the withdrawn processor if this stands for one."""
        return str(self).replace(self.name, self.written_as or self.name)

    def is_among(self, owners: Collection[str]) -> bool:
        """Whether a table's list of families and processors takes it in."""
        return self.name in owners or self.family in owners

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


@cache
def withdrawn_targets() -> dict[str, Target]:
    """What each withdrawn processor is read as."""
    return {name: replace(target, written_as=name) for target in all_targets().values() for name in target.withdrawn}


def target_with_mach(mach: int) -> Target | None:
    """The processor that an ELF header names."""
    machs = {target.mach: target for target in all_targets().values()}
    machs |= {target.withdrawn[name]: target for name, target in withdrawn_targets().items()}
    return machs.get(mach)


def note_if_withdrawn(target: Target) -> None:
    """Tells the user, once for each name, that a withdrawn processor is read as its successor."""
    if target.written_as:
        _note_once(
            f"note: {target.written_as} is an early {target.name} that LLVM has withdrawn, and is read as {target.name}"
        )


@cache
def _note_once(message: str) -> None:
    import logging

    logging.getLogger("gcnasm").warning(message)


def parse_target(text: str | Target) -> Target:
    """Reads `gfx906`, `gfx906:sramecc+:xnack-`, or either after a triple. Raises UsageError."""
    if isinstance(text, Target):
        return text
    if not isinstance(text, str):
        raise UsageError(f"a target is a name such as 'gfx906', not {text!r}")
    target = parse_target_quietly(text)
    note_if_withdrawn(target)
    return target


def parse_target_quietly(text: str) -> Target:
    """Like `parse_target`, with no note, for a target that may never be used."""
    name, *settings = _TRIPLE.sub("", text.strip().lower()).split(":")
    target = all_targets().get(name) or withdrawn_targets().get(name)
    if target is None:
        hint = (
            _product_hint(name) or did_you_mean(name, all_targets()) or "a target looks like gfx906 or gfx906:xnack-;"
        )
        raise UsageError(f"unknown target {text!r}: {hint} `gcnasm targets` lists them")
    for setting in settings:
        mode, sign = setting[:-1], setting[-1:]
        if mode not in target.modes or sign not in ("+", "-"):
            valid = join((f"{mode}{sign}" for mode in target.modes for sign in "+-"), "or")
            raise UsageError(f"{name} has no mode {setting!r}: it takes {valid or 'none'}")
        target = replace(target, xnack=sign == "+") if mode == "xnack" else replace(target, sramecc=sign == "+")
    return target


def _product_hint(name: str) -> str | None:
    """For a card's name, such as mi50 or "Radeon RX 7900 XTX". Letters may follow a product's name, but no digit."""
    products = {
        _bare_product(product): (product, target.name)
        for target in all_targets().values()
        for product in target.product.split(", ")
        if product
    }
    bare = _bare_product(name)
    matches = [
        key for key in products if bare.startswith(key) and not (key[-1].isdigit() and bare[len(key) :][:1].isdigit())
    ]
    if not matches:
        return None
    product, processor = products[max(matches, key=len)]
    return f"did you mean {processor}, the processor of {product}?"


def _bare_product(name: str) -> str:
    return re.sub(r"amd|radeon|instinct|rx|[\W_]", "", name.lower())


def describe_targets(names: set[str]) -> str:
    """Names a set of processors briefly, as in 'gfx900 to gfx950 and gfx1030'."""
    runs: list[list[str]] = [[]]
    for name, target in all_targets().items():
        if name in names and not target.generic:
            runs[-1].append(name)
        elif runs[-1]:
            runs.append([])
    return join(part for run in runs for part in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else run))
