"""The memory of eight MCP sessions that each load the model, beside that of eight that share a sidecar.

scripts/demo builds sidecard and runs this. Its arguments are options for `sidecard run`.
"""

import contextlib
import json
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


def measure(server: str) -> dict[str, int]:
    """Has each session call the tool, and returns the memory in use while all of them are open."""
    with running(server), contextlib.ExitStack() as open_sessions:
        for index in range(SESSIONS):
            session = open_sessions.enter_context(contextlib.closing(McpSession(server)))
            code = f"predict_routes({MOLECULES[index % len(MOLECULES)]!r})"
            best = session.execute(code)["tool_calls"][0]["result"]["routes"][0]
            print(f"  session {index + 1}: {code:<28} -> {best['reaction']}, score {best['score']}")
        print(f"\n$ sidecard status {server}")
        subprocess.run(["sidecard", "status", server], check=True)
        status = json.loads(subprocess.check_output(["sidecard", "status", server, "--json"]))
    memory = {part: sum(each["memory_bytes"] for each in status[part]) for part in ("sidecars", "sessions")}
    return {**memory, "total": sum(memory.values())}


def main() -> None:
    unshared, shared = measure("demo-unshared"), measure("demo-shared")
    print(f"\n{f'{SESSIONS} sessions':<12}{'a model each':>16}{'one sidecar':>16}")
    for part in unshared:
        print(f"{part:<12}{unshared[part] >> 20:>12} MiB{shared[part] >> 20:>12} MiB")
    share = shared["total"] / unshared["total"]
    print(f"\nWith the sidecar, the same answers take {share:.0%} of the memory.")


if __name__ == "__main__":
    main()
