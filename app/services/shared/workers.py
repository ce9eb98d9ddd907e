"""Processes for heavy work, so that an evaluation or a report never stalls checkout."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.context import SpawnContext, SpawnProcess
from multiprocessing.process import BaseProcess
from pathlib import Path
from threading import Lock, Thread
from typing import Any, Concatenate, ParamSpec, TypeVar

from app.errors import Overloaded
from app.services.shared.installation import Installation, LiveInstallation
from app.settings import Settings

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_MOST_WAITING = 128


class Workers:
    """Runs a use case, a module's function that takes the installation, at a lower priority."""

    def __init__(self, settings: Settings, processes: int) -> None:
        self._settings = settings
        self._processes = processes
        self._pool = _new_pool(self._processes)
        self._waiting: set[Future[Any]] = set()
        self._submitting = Lock()

    def submit(
        self,
        use_case: Callable[Concatenate[Installation, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Future[Result]:
        with self._submitting:
            if len(self._waiting) >= _MOST_WAITING:
                raise Overloaded("More work is waiting than can be done. Try again shortly.")
            try:
                future = self._pool.submit(_run, self._settings, use_case, args, kwargs)
            except BrokenProcessPool:
                self._pool = _new_pool(self._processes)
                future = self._pool.submit(_run, self._settings, use_case, args, kwargs)
            self._waiting.add(future)
        future.add_done_callback(self._waiting.discard)
        return future

    async def run(
        self,
        use_case: Callable[Concatenate[Installation, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        with _refusing_if_stopped():
            return await asyncio.wrap_future(self.submit(use_case, *args, **kwargs))

    def wait_for(
        self,
        use_case: Callable[Concatenate[Installation, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Like `run`, for a thread that has no event loop."""
        with _refusing_if_stopped():
            return self.submit(use_case, *args, **kwargs).result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def start_alone(settings: Settings, use_case: Callable[..., None], *args: Any) -> BaseProcess:
    """Runs a long use case in a new process, at a lower priority, and does not wait for it.

    It takes no place in a pool, its memory is freed when it ends, and it ends with the server.
    """
    process = _Worker(target=_run_alone, args=(settings, use_case, args), daemon=True)
    process.start()
    return process


@contextmanager
def _refusing_if_stopped() -> Iterator[None]:
    try:
        yield
    except (BrokenProcessPool, MemoryError):
        raise Overloaded(
            "The process doing this work was stopped, perhaps for lack of memory. Try again, or "
            "send less at a time."
        ) from None


class _Worker(SpawnProcess):
    """Spawned, not forked: OpenMP hangs in a forked child.

    A signal to the whole group is meant for the server, which needs its workers to finish what is
    in flight. Workers start with these signals blocked, because a handler would be installed too
    late.
    """

    def start(self) -> None:
        if sys.platform == "win32":
            return super().start()
        usual = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            super().start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual)
        # Workers get less of the processor than checkout, and are killed first if memory runs out.
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self.pid or 0, os.nice(0) + 10)
            Path(f"/proc/{self.pid}/oom_score_adj").write_text("1000")
        return None

    def terminate(self) -> None:
        self.kill()


class _Context(SpawnContext):
    Process = _Worker


def _new_pool(processes: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(processes, _Context(), initializer=_start)


def _start() -> None:
    # Most rows are then freed before the garbage collector spends time on them.
    gc.set_threshold(50_000)
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_alone(settings: Settings, use_case: Callable[..., None], args: tuple[Any, ...]) -> None:
    _start()
    _run(settings, use_case, args, {})


_open = cache(LiveInstallation)


def _run(
    settings: Settings, use_case: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    return use_case(_open(settings).refresh(), *args, **kwargs)
