"""An editor's side of the Language Server Protocol, on pygls' client, for the tests and the benchmark of `gcnasm lsp`."""

import asyncio
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from lsprotocol import types
from pygls.lsp.client import LanguageClient

_PATIENCE_SECONDS = 60


class Editor:
    """It starts a server with some options. Each method waits for its answer."""

    def __init__(self, *options: str) -> None:
        self.texts: dict[Path, str] = {}
        self.published: list[types.PublishDiagnosticsParams] = []
        self.messages: list[str] = []  # that the server has asked to have shown
        self._versions = 0
        self._loop = asyncio.new_event_loop()
        self._has_news = asyncio.Event()
        self.client = LanguageClient("editor", "1")

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def take_findings(params: types.PublishDiagnosticsParams) -> None:
            self.published.append(params)
            self._has_news.set()

        @self.client.feature(types.WINDOW_SHOW_MESSAGE)
        def take_message(params: types.ShowMessageParams) -> None:
            self.messages.append(params.message)

        self._run(self.client.start_io(sys.executable, "-m", "gcnasm", "lsp", *options))
        self.capabilities = self.ask("initialize", types.InitializeParams(types.ClientCapabilities())).capabilities
        self.tell("initialized", types.InitializedParams())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.ask("shutdown", None)
        self.tell("exit", None)
        self._run(self.client.stop())
        self._loop.close()

    def _run(self, work: Any) -> Any:
        return self._loop.run_until_complete(asyncio.wait_for(work, _PATIENCE_SECONDS))

    def ask(self, method: str, params: object) -> Any:
        return self._run(getattr(self.client, f"{method}_async")(params))

    def tell(self, method: str, params: object) -> None:
        async def send() -> None:
            getattr(self.client, method)(params)
            await asyncio.sleep(0)

        self._run(send())

    def open(self, path: Path, text: str) -> None:
        self.texts[path] = text
        self._versions += 1
        document = types.TextDocumentItem(path.as_uri(), "asm", self._versions, text)
        self.tell("text_document_did_open", types.DidOpenTextDocumentParams(document))

    def change(self, path: Path, text: str, change: types.TextDocumentContentChangePartial | None = None) -> int:
        """Sends a whole text, or only the change that leads to it. It gives the new version."""
        self.texts[path] = text
        self._versions += 1
        document = types.VersionedTextDocumentIdentifier(self._versions, path.as_uri())
        changes = [change or types.TextDocumentContentChangeWholeDocument(text)]
        self.tell("text_document_did_change", types.DidChangeTextDocumentParams(document, changes))
        return self._versions

    def close(self, path: Path) -> None:
        del self.texts[path]
        self.tell(
            "text_document_did_close", types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(path.as_uri()))
        )

    def wait_for(
        self, is_awaited: Callable[[types.PublishDiagnosticsParams], object]
    ) -> types.PublishDiagnosticsParams:
        async def wait() -> types.PublishDiagnosticsParams:
            while not (found := list(filter(is_awaited, self.published))):
                self._has_news.clear()
                await self._has_news.wait()
            return found[0]

        params: types.PublishDiagnosticsParams = self._run(wait())
        return params

    def actions(self, path: Path, first_line: int = 0, last_line: int = 1 << 30) -> list[types.CodeAction]:
        """The server answers only when it has finished with the file."""
        lines = types.Range(types.Position(first_line, 0), types.Position(last_line, 0))
        params = types.CodeActionParams(types.TextDocumentIdentifier(path.as_uri()), lines, types.CodeActionContext([]))
        return list(self.ask("text_document_code_action", params))

    def findings(self, path: Path) -> list[types.Diagnostic]:
        """The final ones for what is open now."""
        for each in self.texts:
            self.actions(each)
        for_path = [params for params in self.published if params.uri == path.as_uri()]
        return list(for_path[-1].diagnostics) if for_path else []
