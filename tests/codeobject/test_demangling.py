"""C++ names, as the Itanium C++ ABI mangles them."""

import pytest

from gcnasm import limits
from gcnasm.codeobject.demangling import demangle, without_parameters


@pytest.mark.parametrize(
    ("symbol", "whole", "short"),
    [
        ("_Z5scalePfi", "scale(float*, int)", "scale"),
        ("_ZN2ns5scaleIfLi4EEEvPT_", "void ns::scale<float, 4>(float*)", "ns::scale<float, 4>"),
        ("_Z1kPDF16_Pu6__bf16", "k(_Float16*, __bf16*)", "k"),
        ("_Z1kIDF16bEvPT_", "void k<std::bfloat16_t>(std::bfloat16_t*)", "k<std::bfloat16_t>"),
        ("_ZN12_GLOBAL__N_11kEPFviE", "(anonymous namespace)::k(void (*)(int))", "(anonymous namespace)::k"),
        ("_Z1kIL4Mode1EEvv", "void k<(Mode)1>()", "k<(Mode)1>"),
        ("_ZL1ki.intern.1f", "k(int) (.intern.1f)", "k"),
        ("_Z1kIiEN2ns2IfIT_Lb1EE4typeEv", "ns::If<int, true>::type k<int>()", "k<int>"),
        ("_ZN2ns5tableE", "ns::table", "ns::table"),
    ],
)
def test_a_mangled_name(symbol, whole, short):
    assert demangle(symbol) == whole
    assert without_parameters(whole) == short


@pytest.mark.parametrize("name", ["saxpy", "f", "i", "", "_Z", "_Zx", "_Z1k\0", "_Z1k\ud800"])
def test_any_other_name_is_given_back(name):
    assert demangle(name) == name == without_parameters(name)


def test_the_deepest_name_within_the_limit_is_demangled_and_a_longer_one_is_not():
    def nested(depth):
        return "_Z1k" + "1aI" * depth + "i" + "E" * depth

    depth = limits.MANGLED_BYTES // 4 - 2
    assert demangle(nested(depth)) == "k(" + "a<" * depth + "int" + ">" * depth + ")"
    assert demangle(nested(depth + 2)) == nested(depth + 2)
