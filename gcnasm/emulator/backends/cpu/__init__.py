"""The back end for the CPU: an interpreter of ops, and a translator of hot blocks."""
