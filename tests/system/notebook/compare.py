"""Runs the corpus in ipykernel and in a session of a server, and prints each difference.

    compare.py SERVER [PATTERN]

In corpus/, "=== TITLE" begins a snippet and "---" its next call. All snippets share one kernel, as the cells
of a notebook do. A call's success, type of exception, output and number of images must be equal, apart from
white space and what NOISE lists. These lines at the top of a call say otherwise:

    #: needs MODULE or X.Y   the snippet is left out without that module, or on an older Python
    #: timeout SECONDS       the call is interrupted then
    #: calls N               the result records that many calls of tools

These keep a call from ipykernel:

    #: better REGEX          there it fails, hangs or shows it otherwise; here it succeeds, and matches
    #: here REGEX            the result here matches, whether it succeeds or not
    #: limit REGEX           it works only there, and a line in the result's stderr says so
"""

import base64
import concurrent.futures
import importlib.util
import io
import json
import os
import queue
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from jupyter_client.manager import start_new_kernel
from PIL import Image

FOLDER = Path(__file__).parent
PATIENCE_S = 120

NOISE = {
    r"\x1b\[[0-9;]*[A-Za-z]": "",
    r"0x[0-9a-fA-F]{6,}": "ADDRESS",
    r"[\d.]+(e\+\d+)? ?(ns|µs|μs|us|ms|s)\b": "DURATION",
    r"/tmp/ipykernel_\d+/\d+\.py|<execution \d+>": "CELL",
    r"\s+": "",
}


class Call(NamedTuple):
    code: str
    marks: dict


class Result(NamedTuple):
    error: str
    stdout: str
    stderr: str
    images: int
    calls: int = 0

    def essence(self):
        """Tracebacks are worded differently, so a failed call's stderr is not compared."""
        texts = [self.stdout, "" if self.error else self.stderr]
        for noise, replacement in NOISE.items():
            texts = [re.sub(noise, replacement, text) for text in texts]
        return self.error.partition(":")[0], *texts, self.images


def read_call(text):
    marks = dict(re.findall(r"^#: (\w+) (.*)\n", text, re.MULTILINE))
    return Call(re.sub(r"^#: .*\n", "", text, flags=re.MULTILINE).rstrip(), marks)


def is_met(need):
    if need[0].isdigit():
        return sys.version_info >= tuple(map(int, need.split(".")))
    return importlib.util.find_spec(need) is not None


def read_corpus(pattern):
    for file in sorted(FOLDER.glob("corpus/*.txt")):
        for snippet in re.split(r"^=== ", file.read_text(), flags=re.MULTILINE)[1:]:
            title, _, body = snippet.partition("\n")
            calls = [read_call(text) for text in re.split(r"^---\n", body, flags=re.MULTILINE)]
            if re.search(pattern, f"{file.stem}: {title}") and is_met(calls[0].marks.get("needs", "sys")):
                yield f"{file.stem}: {title}", calls


class Session:
    def __init__(self, server):
        self.tool = f"execute_{server}_code"
        self.front = subprocess.Popen(["sidecard", "mcp", server], stdin=-1, stdout=-1, text=True)

    def run(self, call):
        arguments = {"code": call.code, "timeout": float(call.marks.get("timeout", PATIENCE_S))}
        meta = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        params = {"name": self.tool, "arguments": arguments, "_meta": meta}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        print(json.dumps(request), file=self.front.stdin, flush=True)
        reply = json.loads(self.front.stdout.readline())["result"]
        result, images = reply["structuredContent"], reply["content"][1:]
        for block in images:
            image = Image.open(io.BytesIO(base64.b64decode(block["data"])))
            assert Image.MIME[image.format] == block["mimeType"], block["mimeType"]
            assert max(image.size) <= 1568 and len(block["data"]) <= 1 << 20, image.size
        error = result["error"] or ""
        if "was interrupted; the kernel keeps its variables" in error:
            error = "KeyboardInterrupt"
        return Result(error, result["stdout"], result["stderr"], len(images), len(result["tool_calls"]))

    def close(self):
        self.front.communicate()


class Ipykernel:
    def __init__(self, home):
        path = f"{sys.prefix}/bin:{os.environ['PATH']}"
        variables = {"HOME": home, "AGORA_OUTPUT_DIR": home, "PYTHONPATH": str(FOLDER), "PATH": path}
        self.manager, self.client = start_new_kernel(
            cwd=home, env={**os.environ, **variables}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self.run(Call("from notebook_tools import centre, fetch, refuse, save_report, square", {}))

    def reply_to(self, request):
        """A slow start leaves replies to the client's own requests before it."""
        while (reply := self.client.get_shell_msg(timeout=PATIENCE_S))["parent_header"]["msg_id"] != request:
            pass
        return reply["content"]

    def messages(self, request, call):
        limit = float(call.marks.get("timeout", PATIENCE_S))
        while True:
            try:
                message = self.client.get_iopub_msg(timeout=limit)
            except queue.Empty:
                if limit == PATIENCE_S:
                    raise TimeoutError(f"ipykernel hangs in {call.code}") from None
                self.manager.interrupt_kernel()
                limit = PATIENCE_S
                continue
            is_idle = message["content"].get("execution_state") == "idle"
            if is_idle and message["parent_header"].get("msg_id") == request:
                return
            yield message["content"]

    def run(self, call):
        streams, images = {"stdout": "", "stderr": ""}, set()
        request = self.client.execute(call.code, allow_stdin=False, stop_on_error=False)
        for content in self.messages(request, call):
            if "text" in content:
                streams[content["name"]] += content["text"]
            elif "data" in content:
                image = content["data"].get("image/png") or content["data"].get("image/jpeg")
                if image not in images:  # It shows a figure twice if that is the final expression.
                    streams["stdout"] += content["data"].get("text/plain", "") + "\n"
                    images |= {image} - {None}
        reply = self.reply_to(request)
        error = "" if reply["status"] == "ok" else f"{reply['ename']}: {reply['evalue']}"
        return Result(error, streams["stdout"], streams["stderr"], len(images))

    def close(self):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)


def fault(call, ours, theirs):
    whole = f"{ours.stdout}{ours.stderr}{ours.error}[{ours.images} images]"
    if "calls" in call.marks and ours.calls != int(call.marks["calls"]):
        return f"{ours.calls} calls of tools are recorded"
    if "limit" in call.marks:
        is_named = re.search(rf"\[sidecard\] .*{call.marks['limit']}", ours.stderr)
        return None if is_named else "the limit is not named"
    if "better" in call.marks and ours.error:
        return "it fails"
    if expected := call.marks.get("better") or call.marks.get("here"):
        return None if re.search(expected, whole, re.DOTALL) else f"it does not match {expected}"
    if ours.error and ours.error.partition(":")[0] not in ours.stderr:
        return "it fails without a traceback"
    return None if ours.essence() == theirs.essence() else "the results differ"


def run_all(kernel, calls):
    skipped = {"better", "limit", "here"} if isinstance(kernel, Ipykernel) else set()
    try:
        return [None if skipped & call.marks.keys() else kernel.run(call) for call in calls]
    finally:
        kernel.close()


def run_in_ipykernel(calls):
    with tempfile.TemporaryDirectory() as home:
        return run_all(Ipykernel(home), calls)


def main():
    snippets = dict(read_corpus(sys.argv[2] if len(sys.argv) > 2 else ""))
    titles = [title for title, calls in snippets.items() for _ in calls]
    calls = [call for calls in snippets.values() for call in calls]
    with concurrent.futures.ThreadPoolExecutor() as threads:
        in_session = threads.submit(run_all, Session(sys.argv[1]), calls)
        try:
            in_ipykernel = run_in_ipykernel(calls)
        except TimeoutError as error:  # On a busy machine it does, now and then. The session gets one try.
            print(error, file=sys.stderr)
            in_ipykernel = run_in_ipykernel(calls)
    reports = {}
    for title, call, ours, theirs in zip(titles, calls, in_session.result(), in_ipykernel):
        if found := fault(call, ours, theirs):
            report = f"\n=== {title}: {found}\n{call.code}\nhere: {ours}\nipykernel: {theirs}"
            reports[title] = reports.get(title, "") + report
    print(f"{len(snippets)} snippets, {len(reports)} differ", *reports.values(), sep="\n")
    sys.exit(bool(reports))


if __name__ == "__main__":
    main()
