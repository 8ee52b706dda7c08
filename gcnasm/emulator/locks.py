"""The emulator's two locks. A fork waits for both, so that the child never inherits one that nobody will release."""

import os
import threading

CODE = threading.RLock()  # for lowering and compiling: LLVM's context is not safe across threads
ADDRESSES = threading.Lock()  # for address spaces. Whoever holds it takes no other lock


def _take_both() -> None:
    CODE.acquire()
    ADDRESSES.acquire()


def _release_both() -> None:
    ADDRESSES.release()
    CODE.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_both, after_in_parent=_release_both, after_in_child=_release_both)
