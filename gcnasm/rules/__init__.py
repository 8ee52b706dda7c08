"""The lint rules, and the registry of all rules, the emulator's included. registry.py says what a rule's module has.

Nothing is imported here, so that a device can take its ids from run_time.py without loading the front end.
"""
