"""Kernels beside ipykernel, with real imports and with none. Then exec, eval and MCP as the job grows."""

import contextlib
import functools
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchlib import CONDA_BIN, PATIENCE_S, cpu_ms, in_turn, memory_mib, report, sh, supervisor, time_ms

MANY = 200
GIBIBYTE_CODE = "line = 'x' * (2**16 - 1)\nfor _ in range(2**14): print(line)"
ENVIRONMENT = CONDA_BIN.parents[1] / "notebook3.12"
PYTHON = str(ENVIRONMENT / "bin/python")
FOLDER = Path(__file__).parent
CROWD = 30
# Both kinds of kernel run this. Its tool imports NumPy, pandas, scikit-learn and matplotlib.
REAL_CODE = "from toolslib import rank; print(rank([1, 3]))"
IDLE_S = 5


class Sidecard:
    """A kernel behind `sidecard mcp`, called in the protocol's stateless revision."""

    META = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }

    def __init__(self, server: str = "bench") -> None:
        self.tool = f"execute_{server}_code"
        command = ["sidecard", "mcp", server]
        self.front = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def begin(self, code: str) -> None:
        assert self.front.stdin
        params = {"name": self.tool, "arguments": {"code": code}, "_meta": self.META}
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

        self.manager, self.client = start_new_kernel(cwd=FOLDER, stderr=subprocess.DEVNULL)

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


def beside_ipykernel() -> None:
    report("Time to the first result", "ms", side_by_side(first_result_ms, 7))
    report("A trivial execution", "ms", side_by_side(round_trip_ms, 3))
    report("An idle kernel's RSS", "MiB", side_by_side(idle_rss_mib, 1))
    printed = side_by_side(gibibyte, 1)
    for index, (title, unit) in enumerate([("1 GiB printed", "s"), ("Peak memory meanwhile", "MiB")]):
        report(title, unit, {name: [run[index] for run in runs] for name, runs in printed.items()})


def descendants(pid: int) -> list[int]:
    with subprocess.Popen(["ps", "-eo", "pid=,ppid="], stdout=subprocess.PIPE, text=True) as ps:
        parents = dict(map(int, line.split()) for line in ps.communicate()[0].splitlines())
    family = [pid]
    for member in family:
        family += [child for child, parent in parents.items() if parent == member and child != ps.pid]
    return family[1:]


def real_session(kind: Kind) -> Kernel:
    kernel = kind()
    assert kernel.execute(REAL_CODE) == "[1.0, 0.0]\n"
    return kernel


def real_first_result_ms(kind: Kind) -> float:
    start = time.perf_counter()
    with contextlib.closing(real_session(kind)):
        elapsed = time.perf_counter() - start
    time.sleep(0.3)  # One's clean-up is not to slow the other's start.
    return elapsed * 1000


def crowd_mib(kind: Kind) -> float:
    """The PSS of all our descendants: with sidecard, the supervisor, its helpers and each `sidecard mcp`."""
    with contextlib.ExitStack() as kernels:
        for _ in range(CROWD):
            kernels.enter_context(contextlib.closing(real_session(kind)))
        by_name: dict[str, list[float]] = {}
        for pid in descendants(os.getpid()):
            by_name.setdefault(Path(f"/proc/{pid}/comm").read_text().strip(), []).append(memory_mib(pid))
        for name, sizes in by_name.items():
            print(f"  ({len(sizes)} processes of {name} have {sum(sizes):.0f} MiB)")
        return sum(map(sum, by_name.values()))


def with_real_imports(environment: str) -> None:
    keys = f'tools = ["toolslib"]\nenv.PYTHONPATH = "{FOLDER}"\n'
    with supervisor("bench", environment + keys):
        report("Time to the first result, with real imports", "ms", side_by_side(real_first_result_ms, 15))
        ours = crowd_mib(Sidecard)
    sizes = {"sidecard": [ours], "ipykernel": [crowd_mib(Ipykernel)]}
    report(f"PSS of {CROWD} such sessions, with all processes", "MiB", sizes)


def wake_ups(pid: int) -> int:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[2])


@contextlib.contextmanager
def many_sessions(server: str) -> Iterator[dict[str, list[int]]]:
    """Half of them are kernels and half are commands. Yields the pids of each kind of process."""
    start = time.perf_counter()
    kernels = [Sidecard(server) for _ in range(MANY // 2)]
    command = ["sidecard", "exec", server, "--", "sh", "-c", "echo $$; exec cat"]
    callers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in kernels]
    for kernel in kernels:
        kernel.begin("import os; os.getpid()")
    pids = [int(kernel.result()) for kernel in kernels]
    commands = [int(caller.stdout.readline()) for caller in callers if caller.stdout]
    assert len({*pids, *commands}) == MANY
    print(f"{len(kernels)} kernels and as many commands at once")
    print(f"  all have answered after {time.perf_counter() - start:.2f} s")
    yield {
        "kernel": pids,
        "sidecard mcp": [kernel.front.pid for kernel in kernels],
        "sidecard exec": [caller.pid for caller in callers],
    }
    for process in [*callers, *(kernel.front for kernel in kernels)]:
        process.communicate()


def report_idle(processes: dict[str, list[int]]) -> None:
    time.sleep(1)  # For the last replies to be read.
    before = {kind: sum(map(wake_ups, pids)) for kind, pids in processes.items()}
    time.sleep(IDLE_S)
    for kind, pids in processes.items():
        woken = sum(map(wake_ups, pids)) - before[kind]
        pss = sum(map(memory_mib, pids)) / len(pids)
        print(f"  {kind:<14} {pss:5.1f} MiB of PSS each; {woken} wake-ups in {IDLE_S} idle seconds")


def mcp_call_ms(kernel: Sidecard, code: str, calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        kernel.execute(code)
    return (time.perf_counter() - start) * 1000 / calls


def small_jobs(server: str, kernel: Sidecard) -> dict[str, Callable[[], float]]:
    return {
        "exec of true": lambda: time_ms("sidecard", "exec", server, "--", "true"),
        "eval of 1 + 1": lambda: time_ms("sidecard", "eval", server, "-c", "1 + 1"),
        "An MCP call": lambda: mcp_call_ms(kernel, "1 + 1", 100),
    }


def as_sessions_grow(environment: str) -> None:
    """Two servers, so that one with a single open session and one with many can take turns."""
    with (
        supervisor("quiet", environment) as quiet,
        supervisor("busy", environment) as busy,
        many_sessions("busy") as processes,
        started(functools.partial(Sidecard, "quiet")) as alone,
        started(functools.partial(Sidecard, "busy")) as crowded,
    ):
        assert isinstance(alone, Sidecard) and isinstance(crowded, Sidecard)
        report_idle({**processes, "supervisor": [busy.process.pid]})
        many, one = f"{MANY} open sessions", "1 open session"
        pids = {many: busy.process.pid, one: quiet.process.pid}
        jobs = {many: small_jobs("busy", crowded), one: small_jobs("quiet", alone)}
        for title in jobs[one]:
            before = {name: cpu_ms(pid) for name, pid in pids.items()}
            report(title, "ms", in_turn({name: each[title] for name, each in jobs.items()}, 15))
            spent = {name: [cpu_ms(pid) - before[name]] for name, pid in pids.items()}
            report("The supervisor's CPU for all of those", "ms", spent)
        report("The supervisor's PSS", "MiB", {name: [memory_mib(pid)] for name, pid in pids.items()})


def shell_ms(command: str) -> Callable[[], float]:
    return lambda: time_ms("bash", "-o", "pipefail", "-c", command)


def code_of(lines: int) -> str:
    return "".join(f"row_{line % 997} = ({line}, 'größe', {line / 7})\n" for line in range(lines))


def printing(lines: int) -> str:
    return f"for line in range({lines}): print(line, 'größe', line / 7)"


def as_jobs_grow(server: str) -> None:
    """Each at two sizes, beside the same work without sidecard."""
    for size in ("16M", "1G"):
        source = f"head -c {size} /dev/zero"
        pipelines = {
            "exec": f"{source} | sidecard exec {server} -- cat | cat",
            "no session": f"{source} | cat | cat",
        }
        report(f"{size} in and out of cat", "ms", in_turn({k: shell_ms(v) for k, v in pipelines.items()}, 3))
    for title, program in (("lines of code", code_of), ("lines printed", printing)):
        for lines in (1000, 100_000):
            Path("/tmp/job.py").write_text(program(lines))
            with contextlib.closing(Sidecard(server)) as kernel:
                contenders = {
                    "eval": shell_ms(f"sidecard eval {server} /tmp/job.py | cat"),
                    "MCP": functools.partial(mcp_call_ms, kernel, program(lines)),
                    "python -u": shell_ms(f"{PYTHON} -u /tmp/job.py | cat"),
                }
                report(f"{lines:,} {title}", "ms", in_turn(contenders, 3))


def as_results_grow(server: str) -> None:
    for mebibytes in (1, 32):
        code = f"print('größe = 0.25, \"x\"\\n' * {(mebibytes << 20) // 20})"
        with contextlib.closing(Sidecard(server)) as kernel:
            contenders = {
                "eval": functools.partial(time_ms, "sidecard", "eval", server, "-c", code),
                "MCP": functools.partial(mcp_call_ms, kernel, code),
            }
            report(f"A result of {mebibytes} MiB, not truncated", "ms", in_turn(contenders, 2))
            print(f"  peak memory of sidecard mcp: {peak_mib(kernel.front.pid):.0f} MiB")


def main() -> None:
    environment = f'type = "conda"\nauto_build = false\nbuild_dir = "{ENVIRONMENT}"\n'
    with_real_imports(environment)
    with supervisor("bench", environment):
        beside_ipykernel()
        as_jobs_grow("bench")
    with supervisor("whole", environment + "output_truncation_threshold = 0\n"):
        as_results_grow("whole")
    as_sessions_grow(environment)


if __name__ == "__main__":
    if sys.executable != PYTHON:  # jupyter_client is installed only there.
        os.execv(PYTHON, [PYTHON, "-u", *sys.argv])
    main()
