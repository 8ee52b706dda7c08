"""Lets `python -m gcnasm` stand for the command `gcnasm`."""

from gcnasm.cli import run_as_program

run_as_program()
