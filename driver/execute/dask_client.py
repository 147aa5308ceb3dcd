"""The connection to a Dask scheduler, and calls on one chosen worker. All that the driver knows of Dask is here.

A call travels as a pickle whose loading performs it, and its answer comes back as a pickle. The task is therefore
just `pickle.loads` on bytes, and the scheduler needs no looppunch.
"""

import asyncio
import concurrent.futures
import contextlib
import logging
import pickle
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from looppunch.driver.base.errors import MissingToolError, UsageError

CONNECT_SECONDS = 4
POLL_EVERY = 0.1


class Lost(Exception):
    """The worker went away, or the call was given up, before it answered."""


@dataclass(frozen=True)
class _Call:
    function: Callable[..., object]
    arguments: tuple[object, ...]

    def __reduce__(self) -> tuple[Callable[..., bytes], tuple[object, ...]]:
        return _answer, (self.function, self.arguments)


def _answer(function: Callable[..., object], arguments: tuple[object, ...]) -> bytes:
    try:
        return pickle.dumps((function(*arguments), None))
    except Exception as error:
        return pickle.dumps((None, error))


class DaskClient:
    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ImportError:
            raise MissingToolError("--scheduler needs Dask. Install it: pip install 'looppunch[dask]'") from None
        self.address = address
        self._kept: dict[str, Any] = {}
        for name in ("distributed.client", "distributed.comm", "distributed.batched"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # we report what matters, without a traceback
        where = {"scheduler_file" if address.endswith(".json") else "address": address}
        connect: Any = distributed.Client
        try:
            if "scheduler_file" in where:
                open(address).close()  # Dask would wait for ever for it to appear
            self._client = connect(**where, timeout=CONNECT_SECONDS, set_as_default=False, name="looppunch")
        except (OSError, ValueError, TypeError, RuntimeError, AssertionError) as error:
            raise UsageError(
                f"no Dask scheduler answers at {address}: {error}.\n"
                "Give the address that `dask scheduler` prints, such as tcp://HOST:8786, or leave --scheduler out"
            ) from None

    def workers(self) -> dict[str, int] | None:
        """Return each worker's threads, by address: 0 while Dask has paused it. None if the scheduler is gone."""
        try:
            threads = self._client.nthreads() if self._client.status == "running" else None
            known = self._client.scheduler_info(n_workers=-1).get("workers", {}) if threads else {}
            return threads and {
                name: n * (known.get(name, {}).get("status") != "paused") for name, n in threads.items()
            }
        except (OSError, RuntimeError, AttributeError, concurrent.futures.CancelledError):
            return None

    def call(
        self,
        worker: str,
        function: Callable[..., object],
        *arguments: object,
        give_up: Callable[[], bool],
        keep_as: str | None = None,
    ) -> Any:
        """Call `function` on a worker. A task named by `keep_as` stays there until `release`."""
        from distributed import KilledWorker

        key, payload = keep_as or f"looppunch-{uuid.uuid4().hex}", pickle.dumps(_Call(function, arguments))
        if give_up() or self._client.status != "running":
            raise Lost
        task = self._client.submit(pickle.loads, payload, key=key, workers=[worker])
        self._kept[key] = task

        async def fetch() -> bytes:
            return bytes(await task)

        fetching = asyncio.run_coroutine_threadsafe(fetch(), self._client.loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([fetching], POLL_EVERY).done:
                if give_up():
                    raise Lost
            answer, error = pickle.loads(fetching.result())
        except (KilledWorker, concurrent.futures.CancelledError, OSError):
            raise Lost from None
        finally:
            fetching.cancel()
            if not keep_as:
                self.release(key)
        if error:
            raise error
        return answer

    def release(self, key: str) -> None:
        if (task := self._kept.pop(key, None)) is not None:
            task.release()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)
