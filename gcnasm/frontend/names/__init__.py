"""The names that a source gives to its registers, arguments and LDS arrays.

brackets.py reads the names out of an instruction. uses.py matches them with a signature's declarations, for lint's
rules. lookup.py goes the other way, from a register to its name, for messages.
"""
