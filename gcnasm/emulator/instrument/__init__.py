"""Checks, profiles and traces. They are extra ops around those of each instruction, so a plain launch pays nothing."""
