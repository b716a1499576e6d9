"""Imports into a template the libraries that the tools use, apart from those that cannot be forked.

An import cannot be undone, so each is first tried in a fork that is thrown away.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import pickle
import signal
import sys
import tempfile
import warnings
from typing import Callable, Iterator, NamedTuple, TypeVar

from . import PACKAGE, adapters, forked, generators, helpers
from .events import summarise
from .hazards import SESSION_VARIABLES, Watch, open_descriptors
from .survey import Import, Survey, package_of
from .tools import load_tools
from .tracebacks import print_traceback

T = TypeVar("T")

KERNEL_MODULES = ("kernel", "rendering", "figures", "images", "by_value")


class LoadError(Exception):
    """A tool or a module of `preload` cannot be imported."""


class Preloaded(NamedTuple):
    imported: list[str]
    left_out: dict[str, str]  # Each with the reason.
    tools: list[dict[str, str]]  # Each with "signature" and "summary".


class Findings(NamedTuple):
    tools: list[dict[str, str]]
    imports: list[Import]
    own_modules: list[str]


class Trial(NamedTuple):
    generator_states: list[str]
    culprit: int | None = None
    reason: str = ""


def in_fork(work: Callable[[], T]) -> T:
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryDirectory() as empty_folder:
        child = os.fork()
        if child == 0:
            try:
                os.setpgid(0, 0)
                tempfile.tempdir = os.environ["TMPDIR"] = empty_folder
                warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
                result: object
                try:
                    result = work()
                except LoadError as error:
                    result = error
                pickle.dump(result, answer)
                answer.flush()
            except BaseException as error:
                print_traceback(error)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)  # What the imports started.
        if answer.tell() == 0:
            how = signal.strsignal(os.WTERMSIG(status)) if os.WIFSIGNALED(status) else "it exited"
            raise LoadError(f"Python did not survive the imports of tools and preload: {how}")
        answer.seek(0)
        outcome: T = pickle.load(answer)
    if isinstance(outcome, LoadError):
        raise outcome
    return outcome


@contextlib.contextmanager
def loading(what: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        print_traceback(error)
        raise LoadError(f"{what} cannot be loaded: {summarise(error)}") from None


def survey_imports(tools: list[str], preload: list[str]) -> Findings:
    os.environ.update(dict.fromkeys(SESSION_VARIABLES, "template"), AGORA_OUTPUT_DIR=os.getcwd())
    helpers.define()
    survey = Survey(tools)
    sys.meta_path.insert(0, survey)
    for name in tools:
        with loading(f"{name} of tools"):
            importlib.import_module(name)
    with loading("the tools"):
        described = [tool.describe() for tool in load_tools(tools)]
    imports, own_modules = survey.libraries(), survey.own_modules()
    for name in preload:
        with loading(f"{name} of preload"):
            importlib.import_module(name)
    nested = {each.name: each.nested for each in survey.libraries()}
    imports += [Import(name, survey.set_by_tools, nested.get(name, [])) for name in preload]
    return Findings(described, imports, own_modules)


def import_library(library: Import) -> None:
    """With the variables that the tools had set for it. They set them again in each session."""
    before = {name: os.environ.get(name) for name in library.variables}
    os.environ.update(library.variables)
    try:
        importlib.import_module(library.name)
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def try_imports(imports: list[Import], findings: Findings, tools: list[str], preload: list[str]) -> Trial:
    watch = Watch()
    for index, library in enumerate(imports):
        before = set(sys.modules)
        try:
            import_library(library)
        except BaseException as error:
            return Trial([], index, f"importing it without the tools gives {summarise(error)}")
        added = sys.modules.keys() - before
        if own := added.intersection(tools if library.name in preload else findings.own_modules):
            return Trial([], index, f"importing it runs {min(own)}, which must run afresh in each session")
        if added and (hazard := watch.hazard()):
            return Trial([], index, f"importing it {hazard}")
    return Trial(generators.states())


def dependencies(library: Import, package: str) -> Iterator[Import]:
    for nested in library.nested:
        if package_of(nested.name) == package:
            yield from dependencies(nested, package)
        else:
            yield nested


def preload(tools: list[str], tools_directory: str, names: list[str]) -> Preloaded:
    """Call it once, in a process of one thread. Each fork then calls forked.renew()."""
    path = sys.path[:]
    sys.path[:] = [tools_directory, *filter(None, path)]
    for name in SESSION_VARIABLES:  # Or a library that looks through all variables would seem to read them.
        os.environ.pop(name, None)
    adapters.adapt_libraries()
    findings = in_fork(lambda: survey_imports(tools, names))
    imports, left_out = findings.imports, {}
    while (trial := in_fork(lambda: try_imports(imports, findings, tools, names))).culprit is not None:
        culprit = imports[trial.culprit]
        left_out[culprit.name] = trial.reason
        imports[trial.culprit:trial.culprit + 1] = dependencies(culprit, package_of(culprit.name))
        imports = [each for each in imports if not f"{each.name}.".startswith(f"{culprit.name}.")]

    descriptors, variables = set(open_descriptors()), dict(os.environ)
    for library in imports:
        import_library(library)
    for module in KERNEL_MODULES + (("event_loop",) if "asyncio" in sys.modules else ()):
        importlib.import_module(f"{PACKAGE}.{module}")
    forked.plan(descriptors, dict(os.environ.items() - variables.items()), trial.generator_states)
    sys.path.remove(tools_directory)  # The kernel adds it again.
    sys.path += [folder for folder in path if not folder]
    gc.collect()
    gc.freeze()  # Or a collection in a fork would write to, and so copy, every object's page.
    return Preloaded(list(dict.fromkeys(each.name for each in imports)), left_out, findings.tools)
