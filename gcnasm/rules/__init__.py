"""Lint rules, one to a module."""
