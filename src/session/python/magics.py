"""The IPython magics that work here, and a line of explanation for the others."""

from __future__ import annotations

import contextlib
import inspect
import io
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import time
import timeit
from types import FrameType, SimpleNamespace
from typing import Callable

from . import cells
from .events import UsageError, note

INSTALLERS = ("pip", "conda", "mamba", "micromamba", "uv")
# These only set up a notebook, so the code after them can run.
SETTINGS = ("load_ext", "reload_ext", "autoreload", "aimport", "config", "xmode", "precision", "pprint")


class Lines(list):  # type: ignore[type-arg]  # Python 3.8 cannot subscript it.
    """What `lines = !command` gives."""

    @property
    def s(self) -> str:
        return " ".join(self)

    @property
    def n(self) -> str:
        return "\n".join(self)

    def grep(self, pattern: str, prune: bool = False) -> Lines:
        return Lines(line for line in self if bool(re.search(pattern, line, re.IGNORECASE)) != prune)


def expand(text: str, caller: FrameType) -> str:
    """Fills in {expression} and $variable. What Python cannot evaluate is left for the shell."""

    def value(match: re.Match[str]) -> str:
        if match[0] in ("{{", "}}", "$$"):
            return match[0][0]
        if match[2] and (text.count("'", 0, match.start()) % 2 or match[2] in vars(sys.modules["builtins"])):
            return match[0]
        try:
            return str(eval(match[1] or match[2], caller.f_globals, caller.f_locals))
        except Exception:
            return match[0]

    return re.sub(r"\{\{|\}\}|\$\$|\{([^{}]+)\}|\$([A-Za-z_]\w*)", value, text)


def shell() -> str:
    return shutil.which("bash") or "/bin/sh"


def system(command: str, caller: FrameType) -> None:
    status = caller.f_globals["_exit_code"] = subprocess.call([shell(), "-c", expand(command, caller)])
    if status != 0:
        note(f"The command ended with status {status}.")


def output_of(command: str, caller: FrameType) -> Lines:
    arguments = [shell(), "-c", expand(command, caller)]
    output = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    return Lines(output.decode(errors="replace").splitlines())


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("μs", 1e-6), ("ns", 1e-9)):
        if seconds >= size:
            break
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def time_once(code: str, caller: FrameType) -> object:
    before, began = resource.getrusage(resource.RUSAGE_SELF), time.perf_counter()
    try:
        return cells.evaluate(code, caller.f_globals, caller.f_locals)
    finally:
        wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF)
        user, kernel = after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime
        print(f"CPU times: user {duration(user)}, sys: {duration(kernel)}, total: {duration(user + kernel)}")
        print(f"Wall time: {duration(wall)}")


def time_often(line: str, caller: FrameType, body: str | None = None) -> None:
    counts = {"n": 0, "r": 7}
    while option := re.match(r"-([nr]) *(\d+) *", line):
        counts[option[1]], line = int(option[2]), line[option.end():]
    if line.startswith("-") and line[1:2].isalpha():
        raise UsageError(f"%timeit has only the options -n and -r here, not {line[:2]}")
    code, setup = (line, "") if body is None else (body, line)
    timer = timeit.Timer(code, setup or "pass", globals={**caller.f_globals, **caller.f_locals})
    loops, runs = counts["n"] or timer.autorange()[0], max(counts["r"], 1)
    times = [total / loops for total in timer.repeat(runs, loops)]
    mean = sum(times) / runs
    spread = (sum((each - mean) ** 2 for each in times) / runs) ** 0.5
    how = f"{runs} run{'s' * (runs != 1)}, {loops:,} loop{'s' * (loops != 1)} each"
    print(f"{duration(mean)} ± {duration(spread)} per loop (mean ± std. dev. of {how})")


def use_inline_figures(backend: str, caller: FrameType) -> None:
    import matplotlib

    from .figures import BACKEND

    matplotlib.use(BACKEND)
    if backend not in ("", "inline"):
        note(f"%matplotlib {backend} is taken as inline: figures come back as images.")


def change_directory(line: str, caller: FrameType) -> None:
    os.chdir(os.path.expanduser(" ".join(shlex.split(expand(line, caller))) or "~"))
    print(os.getcwd())


def environment(line: str, caller: FrameType) -> object:
    name, *value = re.split(r"\s*=\s*|\s+", expand(line, caller), maxsplit=1)
    if not value:
        return os.environ[name] if name else dict(os.environ)
    os.environ[name] = value[0]
    print(f"env: {name}={value[0]}")
    return None


def describe(name: str, caller: FrameType) -> None:
    value = eval(name, caller.f_globals, caller.f_locals)
    with contextlib.suppress(TypeError, ValueError):
        print(f"Signature: {name}{inspect.signature(value)}")
    print(f"Docstring: {inspect.getdoc(value) or '<no docstring>'}\nType: {type(value).__name__}")


def print_source(name: str, caller: FrameType) -> None:
    try:
        print(inspect.getsource(eval(name, caller.f_globals, caller.f_locals)), end="")
    except (OSError, TypeError):
        describe(name, caller)


def write_file(line: str, body: str, caller: FrameType) -> None:
    words = shlex.split(expand(line, caller))
    paths = [os.path.expanduser(word) for word in words if word not in ("-a", "--append")]
    if len(paths) != 1:
        raise UsageError("%%writefile takes one file name")
    appends = len(words) > 1
    verb = "Appending to" if appends else "Overwriting"
    print(verb if os.path.exists(paths[0]) else "Writing", paths[0])
    with open(paths[0], "a" if appends else "w", encoding="utf-8") as file:
        file.write(body if body.endswith("\n") else body + "\n")


def capture(name: str, body: str, caller: FrameType) -> None:
    if name and not name.isidentifier():
        raise UsageError("%%capture takes only a variable's name here")
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        cells.evaluate(body, caller.f_globals)
    if name:
        caller.f_globals[name] = SimpleNamespace(stdout=out.getvalue(), stderr=err.getvalue())


def script(program: str) -> Callable[[str, str, FrameType], None]:
    def run(line: str, body: str, caller: FrameType) -> None:
        subprocess.run([program, *shlex.split(expand(line, caller))], input=f"{body}\n".encode(), check=True)

    return run


LINE_MAGICS: dict[str, Callable[[str, FrameType], object]] = {
    "cd": change_directory,
    "env": environment,
    "ls": lambda line, caller: system(f"ls -F {line}", caller),
    "matplotlib": use_inline_figures,
    "pinfo": describe,
    "pinfo2": print_source,
    "pwd": lambda line, caller: os.getcwd(),
    "sx": output_of,
    "system": system,
    "time": time_once,
    "timeit": time_often,
}
CELL_MAGICS: dict[str, Callable[[str, str, FrameType], object]] = {
    "bash": script("bash"),
    "capture": capture,
    "sh": script("sh"),
    "time": lambda line, body, caller: time_once(body, caller),
    "timeit": lambda line, body, caller: time_often(line, caller, body),
    "writefile": write_file,
}


def run_line(name: str, line: str) -> object:
    if name in LINE_MAGICS:
        return LINE_MAGICS[name](line, sys._getframe(1))
    if name in INSTALLERS:
        note(f"%{name} was skipped: sessions share the server's environment. Ask its operator for a package.")
    elif name in SETTINGS:
        note(f"%{name} was skipped: this kernel is not IPython.")
    else:
        raise UsageError(f"%{name} is not available here; there are %{', %'.join(LINE_MAGICS)}")
    return None


def run_cell(name: str, line: str, body: str) -> object:
    if name not in CELL_MAGICS:
        raise UsageError(f"%%{name} is not available here; there are %%{', %%'.join(CELL_MAGICS)}")
    return CELL_MAGICS[name](line, body, sys._getframe(1))
