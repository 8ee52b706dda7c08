"""Hover, completion, definitions, references, the outline and colours, through a client of the protocol."""

import random

import pytest
from lsprotocol import types

from tests.support import write

MACROS = r"""// Rows of a tile.
.set TILE, 4 * 8

// Sets a run of registers to zero.
.macro clear first, count=2
  .set i, 0
  .rept \count
    v_mov_b32 v[\first + i], 0
    .set i, i + 1
  .endr
.endm
"""
SOURCE = """\
// target: gfx942
.include "macros.inc"
.set STEP, TILE / 2
.kernel first, block=64
.args const f32* x, u32 n
.vgprs at, sum:4
  clear v_sum, 3
again: v_add_u32 v[v_at], STEP, v[v_local_x] // once more
  global_load_dword v[v_sum], v[v_at], s[s_kernarg:s_kernarg+1] offset:8
  s_cbranch_execz again
  s_endpgm
.end_kernel
.set STEP, 3
.kernel second
.vgprs sum
  v_mul_f32 v[v_sum], STEP, v0
  v_dot2_f32_bf8 v1, UNKNOWN
  s_endpgm
.end_kernel
"""


class Project:
    """A place is a line's text with a bar at the cursor."""

    def __init__(self, editor, folder):
        self.editor = editor
        self.path = folder / "k.s"
        self.include = write(folder, MACROS, "macros.inc")
        editor.open(self.path, SOURCE)
        editor.open(self.include, MACROS)

    def at(self, place):
        piece = place.replace("|", "")
        path = self.path if piece in self.editor.texts[self.path] else self.include
        before = self.editor.texts[path].partition(piece)[0] + place.partition("|")[0]
        position = types.Position(before.count("\n"), len(before.rpartition("\n")[2]))
        return {"text_document": types.TextDocumentIdentifier(path.as_uri()), "position": position}

    def hover(self, place):
        found = self.editor.ask("text_document_hover", types.HoverParams(**self.at(place)))
        return found and found.contents.value

    def completions(self, place):
        return {
            item.label: item
            for item in self.editor.ask("text_document_completion", types.CompletionParams(**self.at(place))).items
        }

    def places(self, locations):
        found = []
        for location in locations:
            path = self.path if location.uri == self.path.as_uri() else self.include
            row = self.editor.texts[path].splitlines()[location.range.start.line]
            found.append(
                (
                    path.name,
                    location.range.start.line + 1,
                    row[location.range.start.character : location.range.end.character],
                )
            )
        return found


@pytest.fixture
def project(editor, tmp_path):
    return Project(editor, tmp_path)


@pytest.mark.parametrize(
    ("place", "parts"),
    [
        ("v_add|_u32", ["on gfx942", "a + b", "v_add_u32_e32 v:", "v_add_u32_e64", "dpp"]),
        ("global_lo|ad_dword", ["Counter: vmcnt", "sc0"]),
        ("ST|EP, v[v_local_x]", ["STEP = 16", ".set STEP, TILE / 2"]),
        ("ST|EP, v0", ["STEP = 3\n", ".set STEP, 3"]),
        ("TI|LE / 2", ["TILE = 32", "Rows of a tile"]),
        ("v[v_s|um], v[v_at]", ["v_sum = 2  // v[2:5]"]),
        ("v[v_s|um], STEP", ["v_sum = 1  // v1"]),
        ("u32 |n", ["arg_n = 8  // 4 bytes"]),
        ("cl|ear v_sum", ["Sets a run", "expands to", "v_mov_b32 v[v_sum + i], 0  // v_sum = 2, i = 2\n```"]),
        (".macro cl|ear", [".rept \\count"]),
        ("first + |i]", ["i = 0, 1 and 2, in turn"]),
        (".vg|prs at", ["declares VGPRs"]),
    ],
)
def test_hover(project, place, parts):
    text = project.hover(place)
    assert [part for part in parts if part not in text] == []


def test_hover_says_what_the_target_lacks_and_keeps_a_files_text_inert(project):
    assert project.hover("once| more") is project.hover("UNK|NOWN") is None
    project.editor.change(
        project.path, SOURCE.replace("v_mul_f32", "v_mad_f32").replace("TILE / 2", "16 // ``` [x](y)")
    )
    assert "not on gfx942" in project.hover("v_mad|_f32")
    assert "````asm\n// ``` [x](y)\n.set STEP, 16\n````" in project.hover("ST|EP, v[")


def test_completion_offers_what_the_target_and_the_kernel_have(project):
    heads = project.completions("v_m|ul_f32")
    assert {"v_mfma_f32_16x16x16_f16", "clear", ".rept"} <= heads.keys()
    assert not {"v_mad_f32", "v_wmma_f32_16x16x16_f16", "v_sum"} & heads.keys()
    assert "v_mul_f32_e32" in project.editor.ask("completion_item_resolve", heads["v_mul_f32"]).documentation.value
    operands = project.completions("offs|et:8")
    assert {"v_at", "s_kernarg", "arg_x", "TILE", "again", "vcc", "sc1", "offset"} <= operands.keys()
    assert not {"glc", "v_mul_f32"} & operands.keys()
    assert "v_at" not in project.completions("v[v_|sum], STEP")
    parameters = project.completions("v[\\fi|rst")
    assert list(parameters) == ["\\first", "\\count"]
    assert parameters["\\first"].text_edit.range.start.character == len("    v_mov_b32 v[")
    assert project.completions("once |more") == {}


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("cl|ear v_sum", [("macros.inc", 5, "clear")]),
        ("TILE| / 2", [("macros.inc", 2, "TILE")]),
        ("execz |again", [("k.s", 8, "again")]),
        ("clear v_s|um", [("k.s", 6, "sum")]),
        ("v[v_s|um], STEP", [("k.s", 15, "sum")]),
        ("v_lo|cal_x", [("k.s", 4, ".kernel first, block=64")]),
        ("\\co|unt", [("macros.inc", 5, "count")]),
        ('"mac|ros.inc"', [("macros.inc", 1, "")]),
        ("UNK|NOWN", []),
    ],
)
def test_definitions(project, place, expected):
    found = project.editor.ask("text_document_definition", types.DefinitionParams(**project.at(place)))
    assert project.places(found) == expected


@pytest.mark.parametrize(
    ("place", "with_definitions", "expected"),
    [
        ("at, s|um:4", True, [("k.s", 6, "sum"), ("k.s", 7, "v_sum"), ("k.s", 9, "v_sum")]),
        (".set TI|LE", False, [("k.s", 3, "TILE")]),
        (".macro cl|ear", True, [("macros.inc", 5, "clear"), ("k.s", 7, "clear")]),
        ("clear fi|rst", False, [("macros.inc", 8, "\\first")]),
    ],
)
def test_references(project, place, with_definitions, expected):
    params = types.ReferenceParams(context=types.ReferenceContext(with_definitions), **project.at(place))
    assert project.places(project.editor.ask("text_document_references", params)) == expected


def test_the_outline_has_each_kernels_names_within_it(project):
    document = types.TextDocumentIdentifier(project.path.as_uri())
    symbols = project.editor.ask("text_document_document_symbol", types.DocumentSymbolParams(document))
    assert [(each.name, each.range.end.line + 1, [child.name for child in each.children]) for each in symbols] == [
        ("STEP", 3, []),
        ("first", 12, ["arg_x", "arg_n", "v_at", "v_sum", "again"]),
        ("second", 19, ["v_sum"]),
    ]


def coloured(editor, path):
    document = types.TextDocumentIdentifier(path.as_uri())
    data = editor.ask("text_document_semantic_tokens_full", types.SemanticTokensParams(document)).data
    names = editor.capabilities.semantic_tokens_provider.legend.token_types
    rows = editor.texts[path].split("\n")
    line = start = 0
    found = {}
    for index in range(0, len(data), 5):
        lines_on, columns_on, length, token_type, _ = data[index : index + 5]
        assert min(lines_on, columns_on) >= 0
        line += lines_on
        start = columns_on if lines_on else start + columns_on
        found[rows[line][start : start + length]] = names[token_type]
    return found


def test_colours(project):
    expected = {".set": "keyword", "v_add_u32": "function", "clear": "macro", "again": "namespace", "v0": "type"}
    expected |= {"v_local_x": "variable", "64": "number", '"macros.inc"': "string", "// once more": "comment"}
    expected |= {"offset": "property", "UNKNOWN": None, "v_dot2_f32_bf8": None}
    found = coloured(project.editor, project.path)
    assert {text: found.get(text) for text in expected} == expected


def test_every_request_is_answered_in_a_file_that_is_cut_up_at_random(project):
    chance = random.Random(23)
    editor = project.editor
    for _ in range(12):
        path = chance.choice([project.path, project.include])
        text = SOURCE if path == project.path else MACROS
        for _ in range(3):
            cut = chance.randrange(18, len(text))
            text = (
                text[:cut]
                + chance.choice(["", "\n", "/*", '"', "\\", ".macro ", "::"])
                + text[cut + chance.randrange(12) :]
            )
        editor.change(path, text)
        document = types.TextDocumentIdentifier(path.as_uri())
        assert coloured(editor, path)
        editor.ask("text_document_document_symbol", types.DocumentSymbolParams(document))
        editor.findings(path)
        for _ in range(6):
            position = types.Position(chance.randrange(22), chance.randrange(30))
            editor.ask("text_document_hover", types.HoverParams(document, position))
            editor.ask("text_document_definition", types.DefinitionParams(document, position))
            editor.ask(
                "text_document_references", types.ReferenceParams(types.ReferenceContext(True), document, position)
            )
        editor.ask("text_document_completion", types.CompletionParams(document, position))
