"""Sends spans from a background thread, so that Hermes never waits for the stage."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Protocol

from .safety import harmless, warn_once
from .spans import Attributes, Record, encode

MAX_QUEUED = 2048
MAX_BATCH = 256
TEND_EVERY_S = 5.0
FIRST_RETRY_S = 0.5
LONGEST_RETRY_S = 10.0
EXIT_WAIT_S = 2.0


class Destination(Protocol):
    def send(self, body: bytes) -> bool:
        """Makes one attempt at an export request. Returns false if it should be tried again."""

    def tend(self) -> None:
        """Runs before the first request, after each one, and every few seconds between them."""


class Exporter:
    """A bounded queue. When it is full the oldest span goes, since the newest says how things stand."""

    def __init__(self, destination: Destination, resource: Callable[[], Attributes]) -> None:
        self._destination = destination
        self._resource = resource
        self._queue: deque[Record] = deque(maxlen=MAX_QUEUED)
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._sending = False
        self._failing = False

    def start(self) -> None:
        with self._changed:
            # A thread does not survive a fork.
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="fallback-alert", daemon=True)
                self._thread.start()

    def add(self, span: Record) -> None:
        if len(self._queue) == MAX_QUEUED:
            warn_once(f"{MAX_QUEUED} spans are waiting for the stage, so the oldest are being dropped.")
        with self._changed:
            self._queue.append(span)
            self._changed.notify_all()
        self.start()

    def flush(self) -> None:
        """Gives the last spans a moment to leave as the process ends. It does not wait for a stage that is down."""
        with self._changed:
            self._changed.wait_for(lambda: self._failing or not (self._queue or self._sending), EXIT_WAIT_S)

    def _run(self) -> None:
        while True:
            harmless(self._destination.tend)()
            with self._changed:
                self._sending = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._queue, TEND_EVERY_S)
                batch = [self._queue.popleft() for _ in range(min(len(self._queue), MAX_BATCH))]
                self._sending = bool(batch)
            if batch:
                self._deliver(batch)

    @harmless
    def _deliver(self, batch: list[Record]) -> None:
        body = encode(self._resource(), batch)
        pause = FIRST_RETRY_S
        while not self._destination.send(body):
            with self._changed:
                self._failing = True
                self._changed.notify_all()
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_RETRY_S)
            harmless(self._destination.tend)()
        self._failing = False
