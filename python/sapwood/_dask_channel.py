"""A worker's end of a fit on Dask: its messages to the other workers, and its saved state.

Messages go from worker to worker over Dask's own connections. Each carries the stamp of its
attempt at the fit, and one whose attempt has been closed is dropped.
"""

import asyncio
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from ._errors import WorkerLostError

_HANDLER = "sapwood_deliver"

# By stamp and position, since several workers may share a process.
_open: dict[tuple[str, int], "Channel"] = {}


class Channel:
    """What the extension calls to reach its peers."""

    def __init__(
        self, worker: Any, stamp: str, addresses: Sequence[str], position: int, timeout: float
    ) -> None:
        self.position = position
        self.count = len(addresses)
        self.saved: bytes | None = None
        self.exchanges = 0
        self.sent_bytes = 0
        self._worker = worker
        self._stamp = stamp
        self._addresses = addresses
        self._timeout = timeout
        self._inbox: dict[tuple[int, int], bytes] = {}
        self._changed = threading.Condition()
        self._failure: Exception | None = None

    def exchange(self, outgoing: Sequence[bytes]) -> list[bytes]:
        """Sends each peer its message, and waits for theirs of the same turn."""
        turn = self.exchanges
        self.exchanges += 1
        self.sent_bytes += sum(map(len, outgoing))
        sending = asyncio.run_coroutine_threadsafe(
            self._send(turn, outgoing), self._worker.loop.asyncio_loop
        )
        sending.add_done_callback(self._check_sent)
        deadline = time.monotonic() + self._timeout
        with self._changed:
            self._inbox[turn, self.position] = b""
            while silent := [it for it in range(self.count) if (turn, it) not in self._inbox]:
                if self._failure:
                    raise self._failure
                if not self._changed.wait(deadline - time.monotonic()):
                    raise TimeoutError(
                        f"worker {self._addresses[silent[0]]} has not answered for "
                        f"{self._timeout:g} s; if it is only slow, raise `timeout`"
                    )
            return [self._inbox.pop((turn, peer)) for peer in range(self.count)]

    def save(self, state: bytes) -> None:
        """Keeps the fit's state at the end of a round."""
        self.saved = state
        if self._failure:
            raise self._failure

    async def _send(self, turn: int, outgoing: Sequence[bytes]) -> None:
        await asyncio.gather(
            *(
                getattr(self._worker.rpc(address), _HANDLER)(
                    stamp=self._stamp,
                    to=peer,
                    turn=turn,
                    sender=self.position,
                    data=data,
                    reply=False,
                )
                for peer, (address, data) in enumerate(zip(self._addresses, outgoing, strict=True))
                if peer != self.position
            )
        )

    def _check_sent(self, sending: Future[None]) -> None:
        if sending.cancelled() or sending.exception():
            reason = "this worker is closing" if sending.cancelled() else sending.exception()
            self.fail(f"a worker cannot be reached ({reason})")

    def receive(self, turn: int, sender: int, data: bytes) -> None:
        with self._changed:
            self._inbox[turn, sender] = data
            self._changed.notify()

    def fail(self, reason: str) -> None:
        """Ends the fit at its next wait or its next save."""
        with self._changed:
            self._failure = self._failure or WorkerLostError(reason)
            self._changed.notify()


def open_channel(
    worker: Any, stamp: str, addresses: Sequence[str], position: int, timeout: float
) -> None:
    """Makes `worker` ready for the messages of an attempt."""
    worker.handlers[_HANDLER] = _deliver
    _open[stamp, position] = Channel(worker, stamp, addresses, position, timeout)


def find(stamp: str, position: int) -> Channel:
    try:
        return _open[stamp, position]
    except KeyError:
        raise WorkerLostError("the attempt has been given up") from None


def close(stamp: str, position: int, wants_state: bool) -> bytes | None:
    """Ends an attempt at this worker, and gives what it saved last."""
    channel = _open.pop((stamp, position), None)
    if channel is None:
        return None
    channel.fail("the attempt has been given up")
    return channel.saved if wants_state else None


def _deliver(stamp: str, to: int, turn: int, sender: int, data: bytes) -> None:
    if channel := _open.get((stamp, to)):
        channel.receive(turn, sender, bytes(data))
