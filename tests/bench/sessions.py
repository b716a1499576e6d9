"""Kernels beside ipykernel on the same interpreter: start, round trip, memory, much output, many at once."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from benchlib import CONDA_BIN, PATIENCE_S, in_turn, memory_mib, report, sh, supervisor

MANY = 200
GIBIBYTE_CODE = "line = 'x' * (2**16 - 1)\nfor _ in range(2**14): print(line)"


class Sidecard:
    """A kernel behind `sidecard mcp`. Requests need no handshake."""

    def __init__(self) -> None:
        command = ["sidecard", "mcp", "bench"]
        self.front = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def begin(self, code: str) -> None:
        assert self.front.stdin
        params = {"name": "execute_bench_code", "arguments": {"code": code}}
        request = {"jsonrpc": "2.0", "id": time.monotonic_ns(), "method": "tools/call", "params": params}
        self.front.stdin.write(json.dumps(request).encode() + b"\n")
        self.front.stdin.flush()

    def result(self) -> str:
        assert self.front.stdout
        result = json.loads(self.front.stdout.readline())["result"]["structuredContent"]
        assert result["success"], result
        return str(result["stdout"])

    def execute(self, code: str) -> str:
        self.begin(code)
        return self.result()

    def close(self) -> None:
        self.front.communicate()


class Ipykernel:
    """Driven by jupyter_client, which like sidecard keeps only the head of the output."""

    def __init__(self) -> None:
        from jupyter_client.manager import start_new_kernel

        self.manager, self.client = start_new_kernel(stderr=subprocess.DEVNULL)

    def execute(self, code: str) -> str:
        kept = ""

        def keep(message: Any) -> None:
            nonlocal kept
            kept += message["content"].get("text", "")[: 50000 - len(kept)]

        reply = self.client.execute_interactive(code, output_hook=keep, timeout=PATIENCE_S)
        assert reply["content"]["status"] == "ok", reply
        return kept

    def close(self) -> None:
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


Kernel = Sidecard | Ipykernel
Kind = Callable[[], Kernel]
KINDS: dict[str, Kind] = {"sidecard": Sidecard, "ipykernel": Ipykernel}


@contextlib.contextmanager
def started(kind: Kind) -> Iterator[Kernel]:
    with contextlib.closing(kind()) as kernel:
        assert kernel.execute("print(1)") == "1\n"
        yield kernel


def kernel_pid(kernel: Kernel) -> int:
    return int(kernel.execute("import os; print(os.getpid())"))


def peak_mib(pid: int) -> float:
    return int(sh(f"awk '/VmHWM/ {{ print $2 }}' /proc/{pid}/status")) / 1024


def first_result_ms(kind: Kind) -> float:
    start = time.perf_counter()
    with started(kind):
        return (time.perf_counter() - start) * 1000


def round_trip_ms(kind: Kind) -> float:
    with started(kind) as kernel:
        start = time.perf_counter()
        for _ in range(200):
            kernel.execute("1 + 1")
        return (time.perf_counter() - start) * 1000 / 200


def idle_rss_mib(kind: Kind) -> float:
    with started(kind) as kernel:
        return memory_mib(kernel_pid(kernel), "Rss")


def gibibyte(kind: Kind) -> tuple[float, float]:
    """The seconds that it takes, and the kernel's peak memory, with that of `sidecard mcp`."""
    with started(kind) as kernel:
        start = time.perf_counter()
        kernel.execute(GIBIBYTE_CODE)
        elapsed = time.perf_counter() - start
        front = peak_mib(kernel.front.pid) if isinstance(kernel, Sidecard) else 0
        return elapsed, peak_mib(kernel_pid(kernel)) + front


def side_by_side(measure: Callable[[Kind], Any], rounds: int) -> dict[str, list[Any]]:
    return in_turn({name: functools.partial(measure, kind) for name, kind in KINDS.items()}, rounds)


def many_at_once() -> None:
    start = time.perf_counter()
    kernels = [Sidecard() for _ in range(MANY)]
    for kernel in kernels:
        kernel.begin("import os; os.getpid()")
    pids = {int(kernel.result()) for kernel in kernels}
    elapsed = time.perf_counter() - start
    assert len(pids) == MANY
    print(f"{MANY} sessions at once\n  all have their first result after {elapsed:.2f} s")
    print(f"  PSS of each kernel        {sum(map(memory_mib, pids)) / MANY:.1f} MiB")
    fronts = sum(memory_mib(kernel.front.pid) for kernel in kernels)
    print(f"  PSS of each sidecard mcp  {fronts / MANY:.1f} MiB")
    for kernel in kernels:
        kernel.close()


def main() -> None:
    environment = f'type = "conda"\nauto_build = false\nbuild_dir = "{CONDA_BIN.parent}"\n'
    with supervisor("bench", environment):
        report("Time to the first result", "ms", side_by_side(first_result_ms, 7))
        report("A trivial execution", "ms", side_by_side(round_trip_ms, 3))
        report("An idle kernel's RSS", "MiB", side_by_side(idle_rss_mib, 1))
        printed = side_by_side(gibibyte, 1)
        for index, (title, unit) in enumerate([("1 GiB printed", "s"), ("Peak memory meanwhile", "MiB")]):
            report(title, unit, {name: [run[index] for run in runs] for name, runs in printed.items()})
        many_at_once()


if __name__ == "__main__":
    python = str(CONDA_BIN / "python")
    if sys.executable != python:  # jupyter_client is installed only there.
        os.execv(python, [python, "-u", *sys.argv])
    main()
