"""Works out the edits that make a source right for another target. `api/porting.py` builds and lints around that.

1. A `Subject` is the source as the new target's conditions expand it, with a build of that to analyse (subject.py).
2. Each line's instruction is rewritten once for all its expansions (instructions.py, written.py), by the package
   `frontend.rewriting`. Liveness says what it may overwrite (free_registers.py, halves.py).
3. A prologue gives each kernel the registers that it started with on its old target (entry.py).
4. Descriptors, metadata and the target's name follow (descriptors.py, counts.py, target_names.py).

All these go into a `Plan` (plan.py), whose edits a `Document` makes in the text, leaving all else as it was.
"""
