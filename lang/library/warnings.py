from typing import Any

import _tsr


class WarningMessage:
    def __init__(self, message: Warning) -> None:
        self.message, self.category = message, type(message)


def simplefilter(action: str, category: type = Warning) -> None:
    _tsr.state["filters"] = [(action, category), *_tsr.state.get("filters", [])]
    _tsr.state["warned"] = set()


def filterwarnings(action: str, message: str = "", category: type = Warning) -> None:
    # The only warnings that tsr gives have its own words, which no pattern was written for.
    if message and action != "ignore":
        _tsr.unsupported("a warning filter by message")
    if not message:
        simplefilter(action, category)


def resetwarnings() -> None:
    _tsr.state["filters"] = []


def _is_left_to_show(warning: Warning) -> bool:
    filters = _tsr.state.get("filters", [])
    action = next((action for action, kind in filters if isinstance(warning, kind)), "default")
    if action == "error":
        raise warning
    seen, key = _tsr.state.setdefault("warned", set()), (str(warning), _tsr.place())
    if action == "ignore" or (action != "always" and key in seen):
        return False
    seen.add(key)
    log = _tsr.state.get("log")
    if log is not None:
        log.append(WarningMessage(warning))
    return log is None


def warn(message: Any, category: Any = None, stacklevel: int = 1) -> None:
    warning = message if isinstance(message, Warning) else (category or UserWarning)(message)
    if _is_left_to_show(warning):
        _tsr.complain(f"{_tsr.place()}: {type(warning).__name__}: {warning}")


def _warn_unseen(message: str) -> None:
    """For a warning that a finding shows already."""
    _is_left_to_show(UserWarning(message))


class catch_warnings:
    def __init__(self, *, record: bool = False) -> None:
        self._log: list[WarningMessage] | None = [] if record else None

    def __enter__(self) -> list[WarningMessage] | None:
        self._outside = {"filters": _tsr.state.get("filters", []), "log": _tsr.state.get("log")}
        _tsr.state["warned"] = set()
        if self._log is not None:
            _tsr.state["log"] = self._log
        return self._log

    def __exit__(self, *exception: object) -> None:
        _tsr.state.update(self._outside)
