"""Back ends, which make machine code of ops. Each has a body for every op that semantics/ only declares."""
