"""The classes of instructions that a row of isa_tables/hazards.toml can name."""

from collections.abc import Callable

from gcnasm.isa.features import Features
from gcnasm.isa.matrix import is_dgemm, is_xdl
from gcnasm.isa.operations import Flow, Trait, Unit
from gcnasm.isa.tables import Form

_Test = Callable[[Form, Features], bool]


def _on_unit(*units: Unit) -> _Test:
    return lambda form, features: form.operation.unit in units


def _with_trait(trait: Trait) -> _Test:
    return lambda form, features: form.operation.has(trait)


def _named(*names: str) -> _Test:
    return lambda form, features: form.operation.name in names


def moves_agpr(form: Form) -> bool:
    """Whether it is a move to or from an AGPR."""
    return form.operation.name in ("v_accvgpr_read_b32", "v_accvgpr_write_b32", "v_accvgpr_mov_b32")


_CLASSES: dict[str, _Test] = {
    "any": lambda form, features: True,
    "salu": _on_unit(Unit.SALU),
    "valu": _on_unit(Unit.VALU, Unit.MATRIX),
    "vector": lambda form, features: not form.operation.unit.is_scalar,
    "vmem": _on_unit(Unit.VMEM),
    "memory": _on_unit(Unit.VMEM, Unit.LDS),
    "dpp": lambda form, features: form.is_dpp,
    "setreg": _with_trait(Trait.SETS_HARDWARE_REGISTER),
    "getreg": _named("s_getreg_b32"),
    "setvskip": _named("s_setvskip"),
    "rfe": lambda form, features: form.operation.flow is Flow.TRAP_RETURN,
    "div-fmas": _with_trait(Trait.READS_VCC_UNNAMED),
    "fma-f64": lambda form, features: form.operation.base == "v_fma_f64",
    "lane-select": _named("v_readlane_b32", "v_writelane_b32"),
    "readlane": _named("v_readlane_b32"),
    "to-lds": lambda form, features: form.loads_to_lds,
    "lane-access": _with_trait(Trait.LANE_ACCESS),
    "permlane": _with_trait(Trait.SWAPS_LANES),
    "trans": _with_trait(Trait.TRANSCENDENTAL),
    "dot": _with_trait(Trait.DOT),
    "matrix": lambda form, features: form.operation.unit is Unit.MATRIX or moves_agpr(form),
    "accvgpr-read": _named("v_accvgpr_read_b32"),
    "accvgpr-write": _named("v_accvgpr_write_b32"),
    "mfma": _on_unit(Unit.MATRIX),
    "dgemm": lambda form, features: is_dgemm(form.operation),
    "xdl": lambda form, features: is_xdl(form.operation, features),
}


class InstructionClass:
    """The forms that a text such as `valu !mfma` stands for: those of every class named, and of none that has a "!"."""

    def __init__(self, text: str, features: Features) -> None:
        words = text.split()
        self._required = [_CLASSES[word] for word in words if not word.startswith("!")]
        self._excluded = [_CLASSES[word.removeprefix("!")] for word in words if word.startswith("!")]
        self._features = features
        self._answers: dict[Form, bool] = {}

    def __contains__(self, form: Form) -> bool:
        if form not in self._answers:
            has_required = all(test(form, self._features) for test in self._required)
            has_excluded = any(test(form, self._features) for test in self._excluded)
            self._answers[form] = has_required and not has_excluded
        return self._answers[form]
