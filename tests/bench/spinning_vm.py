"""A model's call beside 32 spinning processes in one session, with no limit set."""

import contextlib
import http.client
import json
import statistics
import subprocess
import time
from collections.abc import Iterator

from benchlib import free_port, in_turn, report, supervisor

SPINNERS = 32
CALLS = 9
SPIN = f"for _ in $(seq {SPINNERS}); do (echo; while :; do :; done) & done; read -r"
MODEL = """
import http.server, os, time
class Model(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        end = time.thread_time() + (0.05 if self.path == "/predict" else 0)
        while time.thread_time() < end: sum(range(1000))
        self.send_response(200)
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", int(os.environ["SIDECAR_PORT"])), Model).serve_forever()
"""


def call_ms(port: int) -> float:
    """The median of calls that each need 50 ms of the sidecar's CPU time."""
    times = []
    for _ in range(CALLS):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            start = time.perf_counter()
            connection.request("GET", "/predict")
            assert connection.getresponse().status == 200
            times.append((time.perf_counter() - start) * 1000)
    return statistics.median(times)


@contextlib.contextmanager
def spinning() -> Iterator[None]:
    command = ["sidecard", "exec", "bench", "--", "bash", "-c", SPIN]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as session:
        assert session.stdout
        assert [session.stdout.readline() for _ in range(SPINNERS)] == [b"\n"] * SPINNERS
        yield


def crowded_call_ms(port: int) -> float:
    with spinning():
        return call_ms(port)


def main() -> None:
    port = free_port()
    command = json.dumps(["/usr/bin/python3", "-c", MODEL])
    sidecar = f'name = "model"\ncommand = {command}\nuse_env_python = false\nurl_env_var = "MODEL_URL"\n'
    with supervisor("bench", f"[[sidecars]]\n{sidecar}port = {port}\n"):
        cases = {f"beside {SPINNERS} spinning": lambda: crowded_call_ms(port), "alone": lambda: call_ms(port)}
        report("A model's call", "ms", in_turn(cases, 3))


if __name__ == "__main__":
    main()
