"""Runs a blocking call for an MCP request, with its progress and its cancellation."""

import itertools
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import anyio
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

from gpudoctor.errors import GpuDoctorError

T = TypeVar("T")

STILL_RUNNING_S = 10.0
"""Clients give up on a request that shows no progress."""
_POLL_S = 0.05


class Call:
    def __init__(self) -> None:
        self.cancel = threading.Event()
        self.steps: queue.SimpleQueue[str] = queue.SimpleQueue()
        self.progress = self.steps.put


async def call_in_thread(context: Context, work: Callable[[Call], T]) -> T:
    """A request that is cancelled returns at once, and its thread goes on only to end the job's processes."""
    call, counter, began = Call(), itertools.count(1), time.monotonic()
    worker = ThreadPoolExecutor(1)
    outcome = worker.submit(work, call)
    worker.shutdown(wait=False)
    try:
        step, told_at = "working", began
        while not (outcome.done() and call.steps.empty()):
            if not call.steps.empty():
                message = step = call.steps.get()
            elif time.monotonic() - told_at > STILL_RUNNING_S:
                message = f"{step}, after {time.monotonic() - began:.0f} s"
            else:
                await anyio.sleep(_POLL_S)
                continue
            told_at = time.monotonic()
            await context.report_progress(next(counter), message=message)
        return outcome.result()
    except (GpuDoctorError, OSError) as error:
        raise ToolError(str(error)) from None
    finally:
        call.cancel.set()
