"""The protocol's requests and notifications."""

import asyncio
import os
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import TypeVar

from lsprotocol import types
from pygls import uris
from pygls.exceptions import PyglsError
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from gcnasm import limits
from gcnasm.api.settings import Settings
from gcnasm.editor import colours, completion, findings, hover, navigation
from gcnasm.editor.navigation import Context, Site
from gcnasm.editor.positions import Positions, Span
from gcnasm.editor.tokens import Token
from gcnasm.editor.workspace import Workspace
from gcnasm.frontend.source import LINE_END
from gcnasm.isa import isa_of, parse_target
from gcnasm.version import __version__

T = TypeVar("T")

_WATCHED = ("**/gcnasm.toml", "**/pyproject.toml", "**/*.{s,S,inc,h}")


class _Protocol(LanguageServerProtocol):
    """pygls would apply edits itself, but it takes a form feed for the end of a line, and old sources have those."""

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        server = self._server
        assert isinstance(server, Server)
        path = _path_of(params.text_document.uri)
        text = server.files.texts[path]
        for change in params.content_changes:
            text = server.positions.edited(text, change)
        server.versions[path] = params.text_document.version
        server.files.change(path, text)


class Server(LanguageServer):
    def __init__(self, settings: Settings) -> None:
        super().__init__("gcnasm", __version__, protocol_cls=_Protocol)
        self.files = Workspace(settings, self._publish, self._report)
        self.has_shut_down = False
        self.uris: dict[str, str] = {}  # as the editor has written them, by real path
        self.versions: dict[str, int] = {}  # of the open files
        self._published: dict[str, object] = {}

    @property
    def positions(self) -> Positions:
        return Positions(self.workspace.position_codec)

    def uri_of(self, path: str) -> str:
        return self.uris.get(path) or uris.from_fs_path(path) or path

    def _publish(self, path: str) -> None:
        """The editor is told once for each version of a file, and again only if there is something new."""
        shown = self.files.findings_in(path)
        if len(shown) > limits.EDITOR_FINDINGS:
            first_left_out = shown[limits.EDITOR_FINDINGS]
            message = (
                f"{len(shown) - limits.EDITOR_FINDINGS:,} more findings are not shown: `gcnasm lint --all` lists them"
            )
            shown[limits.EDITOR_FINDINGS :] = [first_left_out._replace(message=message)]
        diagnostics = [findings.diagnostic_of(each, self.positions, self.uri_of) for each in shown]
        params = types.PublishDiagnosticsParams(self.uri_of(path), diagnostics, self.versions.get(path))
        if params != self._published.get(path):
            self._published[path] = params
            self.text_document_publish_diagnostics(params)

    def _report(self, error: Exception) -> None:
        self.report_server_error(error, PyglsError)

    def locations(self, context: Context, sites: Iterable[Site]) -> list[types.Location]:
        found = []
        for path, span in sites:
            rows = context.indexes[path].rows
            found.append(types.Location(self.uri_of(path), self.positions.range_of(span, rows[span.line])))
        return found

    async def answer(self, document: types.TextDocumentIdentifier, work: Callable[[Context], T]) -> T | None:
        """Works on another thread, so that edits are still taken in."""
        context = await self.files.context_of(_path_of(document.uri))
        return await asyncio.to_thread(work, context) if context else None

    async def answer_at(
        self, document: types.TextDocumentIdentifier, position: types.Position, work: Callable[[Context, Token], T]
    ) -> T | None:
        def at_token(context: Context) -> T | None:
            token = context.index.token_at(position.line, self.positions.column_of(position, context.index.rows))
            return work(context, token) if token else None

        return await self.answer(document, at_token)


def _name_of(uri: str) -> str:
    """A buffer that has never been saved is taken to be in the current folder."""
    return uris.to_fs_path(uri) or os.path.abspath(uri.replace("/", "_"))


def _path_of(uri: str) -> str:
    return os.path.realpath(_name_of(uri))


def _initialized(server: Server, params: types.InitializedParams) -> None:
    workspace = server.client_capabilities.workspace
    watching = workspace and workspace.did_change_watched_files
    if watching and watching.dynamic_registration:
        watchers = types.DidChangeWatchedFilesRegistrationOptions(list(map(types.FileSystemWatcher, _WATCHED)))
        registration = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, watchers)
        server.client_register_capability(types.RegistrationParams([registration]))


def _shutdown(server: Server, params: None) -> None:
    server.has_shut_down = True
    server.files.stop()


def _did_open(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    path = _path_of(document.uri)
    server.uris[path] = document.uri
    server.versions[path] = document.version
    server.files.open(_name_of(document.uri), document.text)


def _did_close(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    path = _path_of(params.text_document.uri)
    server.versions.pop(path, None)
    server.files.close(path)


def _did_save(server: Server, params: types.DidSaveTextDocumentParams) -> None:
    """gcnasm.toml or an include may have changed too, and not every editor says so."""
    server.files.check_all_again()


def _did_change_on_disk(server: Server, params: types.DidChangeWatchedFilesParams) -> None:
    server.files.check_all_again()


async def _code_action(server: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    path = _path_of(params.text_document.uri)
    if params.context.only and types.CodeActionKind.QuickFix not in params.context.only:
        return []
    await server.files.finish(path)
    actions = []
    for shown in server.files.findings_in(path):
        if not params.range.start.line <= shown.span.line <= params.range.end.line:
            continue
        for fix in findings.quick_fixes(shown):
            changes: dict[str, list[types.TextEdit]] = {}
            for edit in fix.edits:
                edited = os.path.realpath(edit.origin.file)
                line_end = LINE_END.search(server.files.texts.get(edited, ""))
                text_edit = findings.text_edit_of(edit, server.positions, line_end[0] if line_end else "\n")
                edits = changes.setdefault(server.uri_of(edited), [])
                if all(text_edit.range != other.range for other in edits):
                    edits.append(text_edit)
            action = types.CodeAction(
                title=fix.title,
                kind=types.CodeActionKind.QuickFix,
                diagnostics=[findings.diagnostic_of(shown, server.positions, server.uri_of)],
                is_preferred=fix.is_preferred,
                edit=types.WorkspaceEdit(changes=changes),
            )
            actions.append(action)
    return actions


async def _hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    def describe(context: Context, token: Token) -> types.Hover | None:
        text = hover.hover_text(context, token)
        where = server.positions.range_of(token.span, context.index.rows[token.span.line])
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), where) if text else None

    return await server.answer_at(params.text_document, params.position, describe)


async def _completion(server: Server, params: types.CompletionParams) -> types.CompletionList | None:
    def complete(context: Context) -> types.CompletionList:
        line = params.position.line
        column = server.positions.column_of(params.position, context.index.rows)
        isa = context.isa_at(line)
        items = []
        for word, kind, detail in completion.choices(context, line, column):
            item = types.CompletionItem(label=word, kind=kind, detail=detail)
            if not word.isidentifier():  # an editor would take the dot or the backslash for the end of another word
                row = context.index.rows[line]
                span = Span(line, completion.word_start(row, column), column)
                item.text_edit = types.TextEdit(server.positions.range_of(span, row), word)
            elif isa and word in isa.table.mnemonics:
                item.data = [isa.target.name, isa.wave_size]
            items.append(item)
        return types.CompletionList(is_incomplete=False, items=items)

    return await server.answer(params.text_document, complete)


def _resolve_completion(server: Server, item: types.CompletionItem) -> types.CompletionItem:
    """An instruction is described only once it is chosen, since there are over a thousand."""
    if item.data:
        target, wave_size = item.data
        text = hover.describe_instruction(item.label, isa_of(parse_target(target), wave_size))
        item.documentation = types.MarkupContent(types.MarkupKind.Markdown, text or "")
    return item


async def _definition(server: Server, params: types.DefinitionParams) -> list[types.Location] | None:
    return await server.answer_at(
        params.text_document,
        params.position,
        lambda context, token: server.locations(context, context.where_defined(token)),
    )


async def _references(server: Server, params: types.ReferenceParams) -> list[types.Location] | None:
    def find(context: Context, token: Token) -> list[types.Location]:
        return server.locations(context, context.references(token, with_definitions=params.context.include_declaration))

    return await server.answer_at(params.text_document, params.position, find)


async def _outline(server: Server, params: types.DocumentSymbolParams) -> list[types.DocumentSymbol] | None:
    return await server.answer(
        params.text_document, lambda context: navigation.outline(context.index, server.positions)
    )


async def _colours(server: Server, params: types.SemanticTokensParams) -> types.SemanticTokens | None:
    return await server.answer(
        params.text_document, lambda context: types.SemanticTokens(colours.semantic_tokens(context, server.positions))
    )


# Each method's handler, and the options that the editor is told of.
_FEATURES: dict[str, tuple[Callable[..., object], object]] = {
    types.INITIALIZED: (_initialized, None),
    types.SHUTDOWN: (_shutdown, None),
    types.TEXT_DOCUMENT_DID_OPEN: (_did_open, None),
    types.TEXT_DOCUMENT_DID_CLOSE: (_did_close, None),
    types.TEXT_DOCUMENT_DID_SAVE: (_did_save, None),
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES: (_did_change_on_disk, None),
    types.TEXT_DOCUMENT_CODE_ACTION: (_code_action, types.CodeActionOptions([types.CodeActionKind.QuickFix])),
    types.TEXT_DOCUMENT_HOVER: (_hover, None),
    types.TEXT_DOCUMENT_COMPLETION: (_completion, types.CompletionOptions([".", "\\", "["], resolve_provider=True)),
    types.COMPLETION_ITEM_RESOLVE: (_resolve_completion, None),
    types.TEXT_DOCUMENT_DEFINITION: (_definition, None),
    types.TEXT_DOCUMENT_REFERENCES: (_references, None),
    types.TEXT_DOCUMENT_DOCUMENT_SYMBOL: (_outline, None),
    types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL: (_colours, colours.LEGEND),
}


def serve(settings: Settings) -> int:
    """Serves one editor, and gives the exit status that the protocol asks for."""
    import_module(
        "gcnasm.frontend.checker.explanations"
    )  # lint leaves that until the first error, which would then be late
    server = Server(settings)
    for method, (handler, options) in _FEATURES.items():
        server.feature(method, options)(handler)
    try:
        server.start_io()
    finally:
        server.files.stop()
    return 0 if server.has_shut_down else 1
