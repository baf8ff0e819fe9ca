"""Marks against brute force: a result depends on an element if another value there changes it."""

import torch
import tsr


def flat(result):
    parts = result if isinstance(result, (tuple, list)) else [result]
    return torch.cat([part.flatten() for part in parts])


def marked_and_dependent(op, x, at, values):
    def run(value):
        changed = x.clone()
        changed.view(-1)[at] = value
        torch.manual_seed(1)
        return flat(op(changed))

    usual, marked = run(x.view(-1)[at]), tsr.uninitialized(run(x.new_empty(())))
    changes = [run(value if x.is_complex() else value.real) != usual for value in values]
    return marked, torch.stack(changes).any(0)


def checker(values):
    """Every dependent result must be marked, and with `exact`, no other."""

    def check(name, op, x, exact=True):
        for at in range(x.numel()):
            marked, dependent = marked_and_dependent(op, x, at, values)
            missed, spare = dependent & ~marked, marked & ~dependent
            assert not missed.any(), (name, at, marked, dependent)
            assert not (exact and spare.any()), (name, at, marked, dependent)

    return check
