"""The inside of the package `tsr`. It screens each op of a program, and asks the engine about suspects.

Importing it does not import torch, so a program can still set its environment first.
"""
