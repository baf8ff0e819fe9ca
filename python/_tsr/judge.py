"""The `tsr` process that judges this one's suspects. `src/protocol.rs` defines the messages."""

from __future__ import annotations

import json
import os
import socket
import struct
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

Json = Any

MAGIC = b"tsr\x00frame"
# Messages that need no answer wait for the next one that does, up to this many.
MAX_QUEUED = 256


class JudgeError(RuntimeError):
    """The judge could not be started, has ended, or could not serve a message."""


@dataclass(frozen=True)
class Finding:
    """A probable bug. `story` has its labelled details."""

    kind: str
    message: str
    file: str
    line: int
    column: int
    story: dict[str, str]
    remedy: str | None
    denied: bool
    text: str

    def __repr__(self) -> str:
        return f"<{self.file}:{self.line}:{self.column}: warning[{self.kind}]: {self.message}>"


class Held(NamedTuple):
    """A message that waits for the next, in case the next op shows that it should not be sent."""

    key: int
    queued: list[Json]
    message: Json
    blobs: Sequence[bytes]


def write_to_terminal(text: str) -> None:
    """A program that redirects `sys.stderr` must neither get tsr's words, nor lose them."""
    try:
        os.write(2, text.encode())
    except OSError:
        pass


class Judge:
    """Starts its process when it is first needed."""

    def __init__(self) -> None:
        self.run: Json = None
        self.findings: list[Finding] = []
        self.ops = 0
        self.unseen: Counter[str] = Counter()
        self.unported: set[str] = set()
        # The program has imported `tsr`, and so may ask for marks and for history.
        self.is_asked = False
        self.has_watched = False
        self.write: Callable[[str], object] = write_to_terminal
        self.on_standings: Callable[[Json], None] = lambda _: None
        self.on_news: Callable[[Finding, Json], None] = lambda *_: None
        self.on_loss: Callable[[], None] = lambda: None
        self.queued: list[Json] = []
        self.held: Held | None = None
        self._lock = threading.RLock()
        self._is_busy = False
        self._socket: socket.socket | None = None

    def join(self, run: Json) -> None:
        self.run = run
        if self._socket is not None:
            self.queue({"Join": run})

    def queue(self, message: Json) -> None:
        self.queued.append(message)
        if len(self.queued) >= MAX_QUEUED:
            self.ask()

    def hold(self, key: int, message: Json, blobs: Sequence[bytes]) -> None:
        with self._lock:
            if self.held is not None:
                self.ask()
            self.held, self.queued = Held(key, self.queued, message, blobs), []

    def withdraw(self, key: int) -> bool:
        with self._lock:
            if self.held is None or self.held.key != key:
                return False
            self.queued, self.held = self.held.queued + self.queued, None
            return True

    def ask(self, message: Json = None, blobs: Sequence[bytes] = ()) -> Json:
        """Sends what is queued, and then `message`. The answer is JSON, or else some blobs."""
        with self._lock:
            if self._is_busy:
                raise JudgeError("a signal handler or a finalizer has interrupted tsr")
            if (held := self.held) is not None:
                later, self.queued, self.held = self.queued, held.queued, None
                self.ask(held.message, held.blobs)
                self.queued[:0] = later
            self._is_busy = True
            try:
                reply, answers = self._exchange(message, blobs)
            except BaseException as error:
                # Half a frame may have gone, as at Ctrl-C, so the next message starts afresh.
                self.disconnect()
                if isinstance(error, OSError | struct.error):
                    raise JudgeError(f"cannot reach {self.run['binary']}: {error}") from None
                raise
            finally:
                self._is_busy = False
            self.on_standings(reply["standings"])
        for told in reply["findings"]:
            self.findings.append(Finding(**told["finding"], text=told["text"]))
            if told["is_news"]:
                self.write(told["text"])
                self.on_news(self.findings[-1], told["handle"])
        if reply["error"] is not None:
            raise JudgeError(reply["error"])
        return answers or reply["answer"]

    def close(self, *, ends_run: bool) -> Json:
        """Hands in the counts. At the end of a run, the answer sums it up."""
        self.ask("Settle")
        tally = {"ops": self.ops, "unseen": self.unseen, "unported": list(self.unported)}
        self.ops, self.unseen, self.unported = 0, Counter(), set()
        return self.ask({"Close": [tally, ends_run]})

    def disconnect(self) -> None:
        if self._socket is not None:
            self._socket.close()
        self._socket, self.queued, self.held = None, [], None
        self.on_loss()

    def after_fork(self) -> None:
        self._lock, self._is_busy = threading.RLock(), False
        self.ops, self.unseen = 0, Counter()
        self.disconnect()

    def _exchange(self, message: Json, blobs: Sequence[bytes]) -> tuple[Json, list[bytes]]:
        messages, self.queued = self.queued, []
        if self._socket is None:
            self._socket = self._start()
            messages.insert(0, {"Join": self.run})
        is_terminal = self.write is write_to_terminal and os.isatty(2)
        wants_color = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        request = {
            "messages": messages if message is None else [*messages, message],
            "keeps_marks": self.is_asked,
            "width": (is_terminal and os.get_terminal_size(2).columns) or 80,
            "color": is_terminal and wants_color
            if self.run["color"] is None
            else self.run["color"],
        }
        # A file's name may not be valid Unicode.
        header = json.dumps(request, ensure_ascii=False).encode(errors="replace")
        _write_frame(self._socket, [header, *blobs])
        reply, *answers = _read_frame(self._socket)
        return json.loads(reply), answers

    def _start(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        # The program may have set a default timeout.
        ours.settimeout(None)
        theirs.settimeout(None)
        with theirs:
            # In a session of its own, it does not get the program's Ctrl-C.
            subprocess.run(
                [self.run["binary"], "judge"],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                env={name: text for name, text in os.environ.items() if name[:4] != "TSR_"},
                start_new_session=True,
                check=False,
            )
        return ours


def _write_frame(to: socket.socket, parts: list[bytes]) -> None:
    flags = socket.MSG_NOSIGNAL if sys.platform == "linux" else 0
    pending = bytearray(MAGIC + struct.pack("<Q", len(parts)))
    for part in parts:
        pending += struct.pack("<Q", len(part))
        if len(part) < 1 << 16:
            pending += part
        else:
            to.sendall(pending, flags)
            to.sendall(part, flags)
            pending.clear()
    to.sendall(pending, flags)


def _read_frame(source: socket.socket) -> list[bytes]:
    with source.makefile("rb") as stream:
        stream.read(len(MAGIC))
        (count,) = struct.unpack("<Q", stream.read(8))
        return [stream.read(*struct.unpack("<Q", stream.read(8))) for _ in range(count)]


JUDGE = Judge()
