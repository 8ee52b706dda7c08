"""Turns handlers into machine code for this computer, and keeps it."""
