"""`--devices`: holds each op to the models of other devices."""

from __future__ import annotations

import functools

from _tsr import history, rerunning
from _tsr.elements import tensors_in
from _tsr.facts import Facts
from _tsr.judge import JUDGE
from _tsr.rerunning import Arguments
from _tsr.watcher import Sequel

_tries = rerunning.Tries()


def before(facts: Facts, arguments: Arguments) -> Sequel | None:
    if not _tries.is_due(facts, arguments):
        return None
    if rerunning.is_too_large(arguments):
        _note_unknown(facts)
        return None
    return functools.partial(_after, facts, rerunning.as_given(facts, arguments))


def _after(facts: Facts, given: Arguments, _: object) -> None:
    operands = tensors_in(list(given.values()))
    call, blobs = history.begin(facts, given).with_elements(operands)
    site = rerunning.site_of(operands, is_final=False)
    (is_known,) = JUDGE.ask({"Port": [call, site]}, blobs)
    if not is_known:
        _note_unknown(facts)


def _note_unknown(facts: Facts) -> None:
    JUDGE.unseen["Unported"] += facts.name not in JUDGE.unported
    JUDGE.unported.add(facts.name)
