"""Python runs this at start-up, since tsr has put its folder on PYTHONPATH."""

import os
import sys


def _start() -> None:
    if sys.version_info >= (3, 10):  # noqa: UP036
        # A child may run in an environment that does not have the package.
        sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.dirname(__file__))))
        __import__("_tsr")
        del sys.path[0]
        from _tsr import lifetime

        lifetime.join_run()
    elif '"main"' not in os.environ["TSR_WATCH"]:
        sys.stderr.write("tsr: " + sys.executable + " is older than Python 3.10\n")
        sys.stderr.flush()
        os._exit(4)


def _hand_on() -> None:
    """The environment may have a module of this name too."""
    here = os.path.dirname(__file__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    own = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError as error:
        sys.modules["sitecustomize"] = own
        if error.name != "sitecustomize":
            raise


if "TSR_WATCH" in os.environ:
    _start()
_hand_on()
