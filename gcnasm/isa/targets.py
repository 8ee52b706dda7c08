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
# The digits of gfx90a are its major version in decimal, then one of its minor version, and its stepping in hexadecimal.
_VERSION = re.compile(r"gfx(?P<major>\d+)(?P<minor>\d)(?P<stepping>[\da-f])")
_SHORTEST_RANGE = 3  # of processors that are named by the first and the last


@dataclass(frozen=True)
class Target:
    """A processor, and the modes that code is built for. isa_tables/targets.toml explains the fields up to `product`."""

    name: str
    family: str
    mach: int
    encodings: str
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
    buffer_format: list[int] = field(compare=False)
    raw_buffer: int
    generic: list[str] = field(compare=False)
    withdrawn: dict[str, int] = field(compare=False)
    inst_pref_bits: int
    stepping: int
    clang: int
    product: str = ""
    sramecc: bool | None = None  # None means that the code runs either way
    xnack: bool | None = None
    written_as: str = field(default="", compare=False)  # the withdrawn processor that was named, if one was

    def __str__(self) -> str:
        text = self.name
        for mode, is_on in (("sramecc", self.sramecc), ("xnack", self.xnack)):
            if is_on is not None:
                text += f":{mode}+" if is_on else f":{mode}-"
        return text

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
        """The major version, the minor version and the stepping."""
        parts = _VERSION.fullmatch(self.generic[0] if self.generic else self.name)
        assert parts
        stepping = self.stepping if self.generic else int(parts["stepping"], 16)
        return int(parts["major"]), int(parts["minor"]), stepping

    def runs(self, code: "Target") -> bool:
        """Whether a device of this target can run code built for the other."""
        has_processor = self.name == code.name or self.name in code.generic
        return has_processor and _modes_agree(self.xnack, code.xnack) and _modes_agree(self.sramecc, code.sramecc)


def _modes_agree(device: bool | None, code: bool | None) -> bool:
    return device is None or code is None or device == code


@cache
def all_targets() -> dict[str, Target]:
    """Every processor, by name and in the table's order, with its modes left open."""
    data = tomllib.loads((ISA_TABLES / "targets.toml").read_text(encoding="utf-8"))
    targets = {}
    for name, row in data["target"].items():
        values = data["defaults"] | data["family"][row["family"]] | row
        targets[name] = Target(name=name, **values)
    return targets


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
        general_hint = "a target looks like gfx906 or gfx906:xnack-;"
        hint = _product_hint(name) or did_you_mean(name, all_targets()) or general_hint
        raise UsageError(f"unknown target {text!r}: {hint} `gcnasm targets` lists them")
    for setting in settings:
        choices = [f"{mode}{sign}" for mode in target.modes for sign in "+-"]
        if setting not in choices:
            raise UsageError(f"{name} has no mode {setting!r}: it takes {join(choices, 'or') or 'none'}")
        is_on = setting.endswith("+")
        target = replace(target, xnack=is_on) if setting.startswith("xnack") else replace(target, sramecc=is_on)
    return target


def _product_hint(name: str) -> str | None:
    """A suggestion for a card's name, such as mi50 or "Radeon RX 7900 XTX"."""
    processors = {
        product: target.name for target in all_targets().values() for product in target.product.split(", ") if product
    }
    matches = [product for product in processors if _begins_with_product(name, product)]
    if not matches:
        return None
    product = max(matches, key=lambda match: len(_bare_product(match)))
    return f"did you mean {processors[product]}, the processor of {product}?"


def _begins_with_product(name: str, product: str) -> bool:
    """Letters may follow a product's name. A digit may not follow its number, so MI60 is not taken for MI6."""
    bare_name = _bare_product(name)
    bare_product = _bare_product(product)
    if not bare_name.startswith(bare_product):
        return False
    next_character = bare_name.removeprefix(bare_product)[:1]
    return not (bare_product[-1].isdigit() and next_character.isdigit())


def _bare_product(name: str) -> str:
    """A product's name without brands, spaces and punctuation."""
    return re.sub(r"amd|radeon|instinct|rx|[\W_]", "", name.lower())


def describe_targets(names: set[str]) -> str:
    """Names a set of processors briefly, as in 'gfx900 to gfx950 and gfx1030'."""
    runs: list[list[str]] = [[]]  # of neighbours in the table
    for name, target in all_targets().items():
        if name in names and not target.generic:
            runs[-1].append(name)
        elif runs[-1]:
            runs.append([])
    parts = []
    for run in runs:
        parts += [f"{run[0]} to {run[-1]}"] if len(run) >= _SHORTEST_RANGE else run
    return join(parts)
