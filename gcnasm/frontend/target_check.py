"""The target check: every instruction against the target's table, with the remedy for those it lacks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gcnasm import limits
from gcnasm.diagnostics import Diagnostic, Fix, did_you_mean, join
from gcnasm.diagnostics.wording import HINTED
from gcnasm.frontend.expressions import NAMES
from gcnasm.frontend.matching import Mismatch, describe_slot, mismatch
from gcnasm.frontend.operands import Arg, arguments
from gcnasm.frontend.remedies import instruction_remedy, missing_remedy, modifier_remedy
from gcnasm.frontend.statements import FlatProgram, Kind, Statement
from gcnasm.isa import Target, all_targets, describe_targets, features_of, split_suffix, table_of, targets_with

_ANY_VGPR = re.compile(r" v(?:1?[0-9]?[0-9]|2[0-4][0-9])\b")  # which one it is makes no difference to the check
_NOT_SYMBOLS = re.compile(r"[(@]|^(p0|p10|p20|attr\d+\.\w|no(glc|slc|dlc|gds|lds|tfe|clamp)|[0-9]+[bf])$")
_COMMUTES = re.compile(r"v_(add|mul|mac|fmac|min|max|and|or|xor|xnor)_[biuf]\d")


class Objection(NamedTuple):
    """A finding of the check, and the position of its statement."""

    position: int
    finding: Diagnostic


def check(program: FlatProgram) -> list[Objection]:
    target, wave64 = program.target, wants_wave64(program)
    verdicts: dict[tuple[object, ...], Mismatch | None] = {}
    explained: dict[tuple[object, ...], Diagnostic] = {}
    clean: set[str] = set()
    objections: list[Objection] = []
    for index, statement in enumerate(program.statements):
        if statement.kind is not Kind.INSTRUCTION:
            continue
        outline = _ANY_VGPR.sub(" v0", statement.text) if statement.values is None else None
        if outline in clean:
            continue
        name, args = statement.head, arguments(statement)
        shape = (name, *[_shape(arg) for arg in args])
        if shape not in verdicts:
            verdicts[shape] = mismatch(name, args, target, wave64=wave64)
        miss = verdicts[shape]
        undefined = _undefined(args, program) if "symbolic" in shape else None
        if miss is None and undefined is None:
            if outline:
                clean.add(outline)
            continue
        place = (statement.line.source, statement.line.number, miss and miss.rule)
        if place not in explained:
            if undefined and not (miss and miss.rule == "unsupported-instruction"):
                found = _explain_undefined(statement, undefined, program.defined if len(explained) < HINTED else ())
            else:
                assert miss
                found = _explain(statement, args, miss, target, searches=len(explained) < HINTED)
            explained[place] = replace(found, target=str(target))
        objections.append(Objection(index, explained[place]))
        if len(explained) >= limits.ERRORS:
            message = f"there are more than the limit of {limits.ERRORS:,} errors, so the rest is not checked"
            return [*objections, Objection(index, statement.finding("limit", message))]
    return objections


def wants_wave64(program: FlatProgram) -> bool:
    """RDNA code is for waves of 32 unless a descriptor says otherwise."""
    return features_of(program.target).has_wave32 and any(
        one.kind is Kind.DIRECTIVE and one.text.split() == [".amdhsa_wavefront_size32", "0"]
        for one in program.statements
    )


def _shape(arg: Arg) -> object:
    """All that the verdict depends on, so that it can be shared by instructions that differ in their VGPRs."""
    if arg.kind == "v" and arg.first + arg.dwords <= 256:
        return 2 * arg.dwords + (arg.first & 1 if arg.dwords > 1 else 0)
    return "symbolic" if arg.kind == "symbolic" else arg


def _undefined(args: Sequence[Arg], program: FlatProgram) -> str | None:
    for arg in args if program.complete else ():
        if arg.kind == "symbolic" and not _NOT_SYMBOLS.search(arg.text):
            for name in NAMES.findall(arg.text):
                if name not in program.defined and name != ".":
                    return str(name)
    return None


def _explain_undefined(statement: Statement, name: str, known: Iterable[str]) -> Diagnostic:
    is_register = re.fullmatch(r"[vsa]\d+|vcc|exec|m0", name.lower())
    hint = f"register names are in lower case: {name.lower()}" if is_register else did_you_mean(name, known)
    hint = hint or f"define it, or pass -D {name}=VALUE"
    return statement.finding("undefined-symbol", f"{name} is not defined", hint, at=name)


def _explain(
    statement: Statement, args: Sequence[Arg], miss: Mismatch, target: Target, *, searches: bool
) -> Diagnostic:
    name = statement.head
    mnemonic = split_suffix(name)[0]
    if not targets_with(mnemonic):
        hint = missing_remedy(mnemonic) or (did_you_mean(mnemonic, table_of(target).mnemonics) if searches else None)
        return statement.finding("unknown-instruction", f"{name[:80]} is not an instruction or a macro", hint)
    origin = statement.origin()
    if miss.argument is not None:
        origin = statement.origin(_position(statement, args, miss.argument), len(args[miss.argument].text))
    message, hint, fix = miss.detail, miss.help, None
    if miss.rule.startswith("unsupported"):
        having = {other for other in targets_with(mnemonic) if not _lacks(name, args, all_targets()[other])}
        remedy = instruction_remedy(statement, args, target)
        if miss.rule == "unsupported-instruction":
            message = f"{name} {miss.detail}".strip() + f" is not on {target.name}{_where(having)}"
            hint = remedy.help if remedy else _forms(mnemonic, target)
            is_as_written = origin.text[origin.column - 1 :][: origin.length].lower() == name
            fix = Fix(replacement=remedy.respelling) if remedy and remedy.respelling and is_as_written else None
        elif miss.rule == "unsupported-modifier":
            assert miss.argument is not None
            word = args[miss.argument].text.partition(":")[0]
            message = f"{name} has no {word} on {target.name}{_where(having)}"
            hint = (modifier_remedy(word) if having else None) or _modifiers(mnemonic, target)
        else:
            message += f" on {target.name}" + (f"; this form is on {describe_targets(having)}" if having else "")
            hint = (
                _swapped(statement, args, miss, target)
                or hint
                or (remedy.help if remedy and having else _forms(mnemonic, target))
            )
    return Diagnostic(miss.rule, message, origin, hint, fix=fix)


def _swapped(statement: Statement, args: Sequence[Arg], miss: Mismatch, target: Target) -> str | None:
    """Only a first source can be a literal, and in many instructions the order is free."""
    if miss.argument != 2 or len(args) != 3 or not _COMMUTES.match(statement.head):
        return None
    swapped = [args[0], args[2], args[1]]
    text = f"{statement.head} {', '.join(arg.text for arg in swapped)}"
    return None if mismatch(statement.head, swapped, target) else f"put it first: {text}"


def _lacks(name: str, args: Sequence[Arg], target: Target) -> bool:
    miss = mismatch(name, args, target, wave64=any(arg.name == "vcc" for arg in args))
    return miss is not None and miss.rule.startswith("unsupported")


def _where(having: set[str]) -> str:
    names = [name for name, one in all_targets().items() if not one.generic]
    owners = [name for name in names if name in having]
    if not owners:
        return ", or on any other target"
    if owners == names[names.index(owners[0]) :]:
        return f"; it begins with {owners[0]}"
    return f"; it is on {describe_targets(having)}"


def _forms(mnemonic: str, target: Target) -> str:
    forms = table_of(target).forms(mnemonic)
    if not forms:
        return f"there is no direct stand-in: build for a target that has it, or see `gcnasm isa {mnemonic}`"
    plain = [form for form in forms if form.suffix in ("", "e32", "e64")][:4]
    lists = dict.fromkeys("; ".join(map(describe_slot, form.slots)) or "no operands" for form in plain)
    return "it takes " + "\nor ".join(lists)


def _modifiers(mnemonic: str, target: Target) -> str:
    names = sorted({name for form in table_of(target).forms(mnemonic) for name in form.modifiers})
    return f"in its various encodings it takes {join(names)}" if names else "it takes no modifiers"


def _position(statement: Statement, args: Sequence[Arg], index: int) -> int:
    def starts() -> Iterator[int]:
        at = len(statement.head)
        for arg in args:
            at = statement.text.find(arg.text, at)
            yield at
            at += len(arg.text)

    return list(starts())[index]
