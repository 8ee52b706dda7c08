"""The findings of the instruction checker: what is wrong, which targets would take it, and what to write."""

import re
from collections.abc import Iterable, Sequence

from gcnasm.diagnostics import Diagnostic, Fix, Origin, did_you_mean, join
from gcnasm.frontend.causes import undefined
from gcnasm.frontend.checker.matching import Mismatch, mismatch
from gcnasm.frontend.checker.operand_hints import describe_operands, how_to_choose
from gcnasm.frontend.checker.suggestions import suggest_exchange, suggest_modifiers, suggest_replacement
from gcnasm.frontend.checker.surroundings import Surroundings
from gcnasm.frontend.operands import Arg, arguments, operands_of
from gcnasm.frontend.statements import Statement
from gcnasm.isa import Isa, Target, Trait, all_targets, describe_targets, isa_of, split_suffix, syntax, targets_with
from gcnasm.isa.suggestions import advice_on_unknown, modifiers_taken

_REGISTER_NAME = re.compile(r"[vsa]\d+|vcc|exec|m0")
_QUOTED_BYTES = 80  # of a word that is no instruction
_FORMS_LISTED = 4


def explain(statement: Statement, undefined_name: str | None, around: Surroundings, *, may_search: bool) -> Diagnostic:
    """The finding for a faulty instruction. An undefined symbol comes first, unless the instruction itself is lacking."""
    args = arguments(statement)
    miss = mismatch(statement.head, args, around.isa)  # the cached one may have another instruction's registers
    if undefined_name and _is_meant_as_modifier(undefined_name, statement.head, args, around.isa):
        return _explain_unknown_modifier(statement, undefined_name, around.isa.target)
    is_lacking = miss is not None and miss.rule == "unsupported-instruction"
    if undefined_name and not is_lacking:
        return _explain_undefined(statement, undefined_name, around.program.defined if may_search else ())
    assert miss
    return _explain_mismatch(statement, args, miss, around, may_search=may_search)


def _is_meant_as_modifier(word: str, name: str, args: Sequence[Arg], isa: Isa) -> bool:
    """Whether a word follows all the operands of an instruction that would fit without it."""
    last_operand = operands_of(args)[-1]
    others = [arg for arg in args if arg is not last_operand]
    return last_operand.text == word and mismatch(name, args, isa) is not None and mismatch(name, others, isa) is None


def _explain_undefined(statement: Statement, name: str, known: Iterable[str]) -> Diagnostic:
    """The finding for an operand with an undefined symbol. `known` has the names among which to look for a near one."""
    if _REGISTER_NAME.fullmatch(name.lower()):
        hint = f"register names are in lower case: {name.lower()}"
    else:
        hint = did_you_mean(name, known) or f"define it, or pass -D {name}=VALUE"
    return undefined(statement, name, hint)


def _explain_unknown_modifier(statement: Statement, word: str, target: Target) -> Diagnostic:
    """The finding for a word after an instruction's last operand that is neither a modifier nor a symbol."""
    hint = _describe_modifiers(statement.head, word, target)
    return statement.finding("unsupported-modifier", f"{statement.head} has no modifier {word}", hint, at=word)


def _explain_mismatch(
    statement: Statement, args: Sequence[Arg], miss: Mismatch, around: Surroundings, *, may_search: bool
) -> Diagnostic:
    """The finding for an instruction that fits no form. `may_search` allows the slow search for a near mnemonic."""
    if not targets_with(split_suffix(statement.head)[0]):
        return _unknown_instruction(statement, args, around, may_search=may_search)
    other = around.isa.other_wave_size
    if other and miss.is_unsupported and mismatch(statement.head, args, other) is None:
        return _wrong_wave_size(statement, args, miss, around.isa)
    match miss.rule:
        case "unsupported-instruction":
            return _unsupported_instruction(statement, args, miss, around)
        case "unsupported-modifier":
            return _unsupported_modifier(statement, args, miss, around)
        case "unsupported-operand":
            return _unsupported_operand(statement, args, miss, around)
    return Diagnostic(miss.rule, miss.detail, _origin(statement, args, miss), miss.help)


def _wrong_wave_size(statement: Statement, args: Sequence[Arg], miss: Mismatch, isa: Isa) -> Diagnostic:
    """The finding for an instruction that is right for the target's other wave size."""
    other = 64 if isa.wave_size == 32 else 32
    origin = _origin(statement, args, miss)
    if miss.argument is None:
        message = f"{statement.head} is only for wave{other}, and this kernel's waves have {isa.wave_size} lanes"
        return Diagnostic(miss.rule, message, origin, f"issue the two operations apart; or {how_to_choose(other)}")
    if args[miss.argument].kind == "s":  # a lane mask, whose message names the wave size already
        return Diagnostic(miss.rule, miss.detail, origin, miss.help)
    message = (
        f"{miss.detail}: these are the operands for wave{other}, and this kernel's waves have {isa.wave_size} lanes"
    )
    return Diagnostic(miss.rule, message, origin, f"{_describe_forms(statement.head, isa)}\nor {how_to_choose(other)}")


def _unknown_instruction(
    statement: Statement, args: Sequence[Arg], around: Surroundings, *, may_search: bool
) -> Diagnostic:
    mnemonic, _ = split_suffix(statement.head)
    suggestion = suggest_replacement(statement, around) if may_search else None
    hint = suggestion.help if suggestion and suggestion.lines else advice_on_unknown(mnemonic)
    if hint is None and may_search:
        hint = did_you_mean(mnemonic, around.isa.table.mnemonics)
    message = f"{statement.head[:_QUOTED_BYTES]} is not an instruction or a macro"
    return statement.finding("unknown-instruction", message, hint)


def _unsupported_instruction(
    statement: Statement, args: Sequence[Arg], miss: Mismatch, around: Surroundings
) -> Diagnostic:
    name = statement.head
    target = around.isa.target
    subject = f"{name} {miss.detail}" if miss.detail else name
    message = f"{subject} is not on {target.name}{_where_else(_targets_that_take(name, args))}"
    origin = statement.origin()
    suggestion = suggest_replacement(statement, around)
    if suggestion is None:
        return Diagnostic(miss.rule, message, origin, _describe_forms(name, around.isa))
    if not target.agprs and any(arg.kind == "a" for arg in args):
        suggestion = suggestion._replace(remarks=[f"{target.name} has no AGPRs either", *suggestion.remarks])
    can_be_fixed = suggestion.respelling and origin.marked_text.lower() == name  # and not made by a macro's argument
    fix = Fix(replacement=suggestion.respelling) if can_be_fixed else None
    if fix and not args:  # its stand-in may be several instructions, with operands of their own
        *before, last = suggestion.lines
        fix = Fix(tuple(before), last)
    return Diagnostic(miss.rule, message, origin, suggestion.help, fix=fix)


def _unsupported_modifier(
    statement: Statement, args: Sequence[Arg], miss: Mismatch, around: Surroundings
) -> Diagnostic:
    assert miss.argument is not None
    isa = around.isa
    name = statement.head
    modifier = args[miss.argument].text.partition(":")[0]
    others = _targets_that_take(name, args)
    message = f"{name} has no {modifier} on {isa.target.name}{_where_else(others)}"
    suggestion = suggest_modifiers(statement, modifier, around) if others else None
    hint = suggestion.help if suggestion else _describe_modifiers(name, modifier, isa.target)
    return Diagnostic(miss.rule, message, _origin(statement, args, miss), hint)


def _unsupported_operand(statement: Statement, args: Sequence[Arg], miss: Mismatch, around: Surroundings) -> Diagnostic:
    message = miss.detail
    hint = suggest_exchange(statement, args, miss, around.isa) or miss.help
    if _is_for_other_masks(statement.head, around.isa):
        hint = f"this kernel's waves have {around.isa.wave_size} lanes, so use the _b{around.isa.wave_size} form"
    if others := _targets_that_take(statement.head, args):
        message += f"; this form is on {describe_targets(others)}"
        if hint is None and (suggestion := suggest_replacement(statement, around)):
            hint = suggestion.help
    hint = hint or _describe_forms(statement.head, around.isa)
    return Diagnostic(miss.rule, message, _origin(statement, args, miss), hint)


def _is_for_other_masks(name: str, isa: Isa) -> bool:
    """Whether it saves or changes EXEC as a wave of the other size has it."""
    forms = isa.table.forms(split_suffix(name)[0])
    return any(form.operation.has(Trait.EXEC_LOGIC) and not form.is_mask_logic for form in forms)


def _origin(statement: Statement, args: Sequence[Arg], miss: Mismatch) -> Origin:
    """Where the argument at fault is written, or else the mnemonic."""
    if miss.argument is None:
        return statement.origin()
    at = len(statement.head)
    for earlier in args[: miss.argument]:
        at = statement.text.find(earlier.text, at) + len(earlier.text)
    faulty = args[miss.argument].text
    return statement.origin(statement.text.find(faulty, at), len(faulty))


def _targets_that_take(name: str, args: Sequence[Arg]) -> set[str]:
    """The processors that have an instruction in this form, for waves of either size."""
    mnemonic, _ = split_suffix(name)
    processors = set()
    for processor in targets_with(mnemonic):
        isa = isa_of(all_targets()[processor])
        misses = (mismatch(name, args, each) for each in (isa, isa.other_wave_size) if each)
        if any(miss is None or not miss.is_unsupported for miss in misses):
            processors.add(processor)
    return processors


def _where_else(processors: set[str]) -> str:
    """The end of a message, which says that these processors have what the target lacks."""
    in_order = [name for name, target in all_targets().items() if not target.generic]
    owners = [name for name in in_order if name in processors]
    if not owners:
        return ", or on any other target"
    from_first_owner_on = in_order[in_order.index(owners[0]) :]
    if owners == from_first_owner_on:
        return f"; it begins with {owners[0]}"
    return f"; it is on {describe_targets(processors)}"


def _describe_forms(name: str, isa: Isa) -> str:
    """The help of last resort: the operands that the instruction does take on the target."""
    mnemonic, suffix = split_suffix(name)
    forms = isa.table.forms(mnemonic)
    if not forms:
        return f"there is no direct stand-in: build for a target that has it, or see `gcnasm isa {mnemonic}`"
    if not any(syntax.answers_to_suffix(form, suffix) for form in forms):
        return f"there is no _{suffix} form of {mnemonic} on {isa.target.name}"
    chosen = [form for form in forms if suffix and syntax.answers_to_suffix(form, suffix)]
    chosen = chosen or [form for form in forms if syntax.is_plain_form(form)] or list(forms)
    return "it takes " + "\nor ".join(dict.fromkeys(describe_operands(form.slots) for form in chosen[:_FORMS_LISTED]))


def _describe_modifiers(name: str, written: str, target: Target) -> str:
    modifiers = modifiers_taken(split_suffix(name)[0], target)
    if not modifiers:
        return "it takes no modifiers"
    if syntax.MODIFIER_SYNONYMS.get(written, written) in modifiers:
        return f"it takes {written} in another encoding, which does not go with this suffix or these operands and modifiers"
    as_written = modifiers - {"omod"} | ({"mul", "div"} if "omod" in modifiers else set())
    return did_you_mean(written, as_written) or f"in its various encodings it takes {join(sorted(as_written))}"
