"""Eight MCP sessions, three times: each with a model, sharing a sidecar, and forked from a template too.

scripts/demo builds sidecard and runs this. Its arguments are options for `sidecard run`.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SESSIONS = 8
MOLECULES = ["CC(=O)OCC", "CC(=O)NCC", "CCOCC", "CCC(=O)OC"]


class McpSession:
    """All that an MCP client needs to call one tool."""

    def __init__(self, server: str) -> None:
        self.tool = f"execute_{server}_code"
        command = ["sidecard", "mcp", server]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        client = {"name": "demo", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")

    def send(self, **message: object) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method: str, **params: object) -> Any:
        assert self.process.stdout
        self.send(id=time.monotonic_ns(), method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def execute(self, code: str) -> Any:
        result = self.ask("tools/call", name=self.tool, arguments={"code": code})["structuredContent"]
        if not result["success"]:
            raise RuntimeError(result["stderr"] + result["error"])
        return result

    def close(self) -> None:
        self.process.communicate()


@contextlib.contextmanager
def running(server: str) -> Iterator[None]:
    config = Path(__file__).with_name(f"{server}.toml")
    print(f"\n$ sidecard run {' '.join([*sys.argv[1:], config.name])}")
    with tempfile.TemporaryFile("w+") as log:
        supervisor = subprocess.Popen(["sidecard", "run", *sys.argv[1:], config], stderr=log)
        try:
            while subprocess.run(["sidecard", "status", server], capture_output=True).returncode != 0:
                if supervisor.poll() is not None:
                    log.seek(0)
                    sys.exit(log.read())
                time.sleep(0.1)
            yield
        finally:
            supervisor.terminate()
            supervisor.wait()


def family(pid: int) -> list[int]:
    """The process and its descendants."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    members = [pid]
    for member in members:
        members += children.get(member, [])
    return members


def memory_mib(pids: list[int]) -> float:
    """Their PSS, which counts a page that they share once."""
    total = 0
    for pid in pids:
        with contextlib.suppress(OSError):  # It has ended meanwhile.
            rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
            total += sum(int(line.split()[1]) for line in rollup.splitlines() if line.startswith("Pss:"))
    return total / 1024


def measure(server: str, tools: list[str]) -> tuple[float, float]:
    """The milliseconds to a session's first result, and the memory in use while all sessions are open."""
    imports = "".join(f"from retro_tools.{module} import *\n" for module in tools)
    waits = []
    with running(server), contextlib.ExitStack() as open_sessions:
        for index in range(SESSIONS):
            code = f"rank_routes(predict_routes({MOLECULES[index % len(MOLECULES)]!r}))"
            began = time.perf_counter()
            session = open_sessions.enter_context(contextlib.closing(McpSession(server)))
            best = session.execute(f"{imports}print(*{code}.loc[0, ['reaction', 'score']], sep=', ')")
            waits.append((time.perf_counter() - began) * 1000)
            print(f"  session {index + 1}: {code:<41} -> {best['stdout'].strip()}")
        print(f"\n$ sidecard status {server}")
        subprocess.run(["sidecard", "status", server], check=True)
        memory = memory_mib(family(os.getpid())[1:])
    return statistics.median(waits), memory


def main() -> None:
    cases = {
        "a model in each session": measure("demo-unshared", ["analysis"]),
        "a sidecar, fresh kernels": measure("demo-fresh", ["routes", "analysis"]),
        "a sidecar, forked kernels": measure("demo-forked", []),
    }
    print(f"\n{SESSIONS} sessions, whose tools import NumPy, pandas and matplotlib")
    print(f"{'':<26}{'first result':>14}{'all processes':>16}")
    for name, (wait, memory) in cases.items():
        print(f"{name:<26}{wait:>11.0f} ms{memory:>12.0f} MiB")


if __name__ == "__main__":
    main()
