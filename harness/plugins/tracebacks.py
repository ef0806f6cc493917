"""Errors and warnings in two forms: in full for the terminal, and redacted for the site.

A message from outside code may hold a cell, a secret or a path. So the site gets its type, the
user's file and line, the step and the function, with the values in that line and in the message
masked. Only the harness's own messages are published whole.
"""

import ast
import dis
import inspect
import linecache
import os
import re
import sys
import tokenize
import traceback
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from types import FrameType

from harness.description import HIDDEN, Failure, ParameterFormatter
from harness.errors import StrategyError, StrategyWarning
from harness.locations import PACKAGE, is_library, is_user_code, public_path
from harness.plugins.spec import SourceLine
from harness.steps.search import FailedCandidateWarning

MAX_ERROR_LENGTH = 4000
MAX_WARNING_LENGTH = 2000
MAX_WARNINGS = 10
TASK_FILE = os.path.join("harness", "run", "protocol.py")
SEPARATOR = " \u2014 "
WHOLE_ERROR = "The run printed the whole error in the terminal, and --lf prints it again."
# Each step, with the method by which its estimator is known.
STEPS = (("sampler", "fit_resample"), ("model", "predict"), ("preparation", "transform"))
BUILT_IN_TYPES = {"NoneType", "str", "int", "float", "list", "dict", "tuple", "DataFrame", "Series"}
MAX_DIGITS = 2  # a longer number may be an account or a PIN
MAX_MESSAGE_LENGTH = 300
MAX_TEMPLATE_LENGTH = 300  # a longer string in a library is documentation, with example data
# Python and compiled libraries have no source to take their words from.
COMPILED_WORDS = """
    a allocate already an and are argument arguments array assignment at attribute axis be between
    bounds broadcast by call callable called cannot can't cast check closed codec column columns
    constant contains convert converted could data datetime decode defined denied depth destination
    dimension dimensions directory divide division does domain element elements empty encode enough
    equal error exceeded exists expected failed feature features file float for format found from
    function given got greater has have implemented import in index indices infinity input instances
    int integer integers invalid is iterable key keyword label labels length less list literal many
    match math matrix maximum memory mismatch missing module must name named nan negative no
    non-negative nonetype not number object of one only operand operands option or out overflow
    parameter parse permission positional positive range read-only recursion required reshape scalar
    sequence shape shapes should singular size str string subscriptable such support supported takes
    than the to together too tuple type types unable unexpected unhashable unknown unpack
    unsupported value values was were with zero
"""
# A quoted or bracketed value, or else a stretch with no space in it.
PIECE = re.compile(r"""(?:(?<!\w)(['"`]).*?\1(?!\w)|\[.*\]|\{.*\}|\S)+""")
WORD = re.compile(r"[A-Za-z_]+(?:['-][a-z]+)*")


def _public_line(path: str, number: int | None) -> SourceLine:
    return SourceLine(public_path(path), number or 0, _masked_line(path, number or 0))


def _last_user_line(frames: Iterable[traceback.FrameSummary]) -> SourceLine | None:
    """The innermost of these frames that is the user's."""
    own = [frame for frame in frames if is_user_code(frame.filename)]
    return _public_line(own[-1].filename, own[-1].lineno) if own else None


def public_text(problem: BaseException, source_line: SourceLine | None) -> str:
    """What the site may say of an error or a warning. `source_line` is the fallback."""
    if isinstance(problem, StrategyError | StrategyWarning):
        return str(problem)
    source_line = _last_user_line(traceback.extract_tb(problem.__traceback__)) or source_line
    if isinstance(problem, SyntaxError) and is_user_code(problem.filename or ""):
        # In a line that cannot be parsed, code cannot be told from values.
        source_line = SourceLine(public_path(str(problem.filename)), problem.lineno or 0, "")
    text = type(problem).__name__ + (f" at {source_line}" if source_line else "")
    frames = [frame for frame, _ in traceback.walk_tb(problem.__traceback__)]
    message = _public_message(problem, frames) if frames else ""
    text = SEPARATOR.join(filter(None, [text, _failing_step(frames), message]))
    if isinstance(problem, ValueError) and "read-only" in str(problem):
        return f"It writes into its input, which is shared; copy it first. {text}"
    return text


def _estimator_of(frame: FrameType) -> type | None:
    """The class of the estimator whose method, or a decorator of it, this frame runs."""
    code = frame.f_code
    cls = type(frame.f_locals.get(code.co_varnames[0]) if code.co_argcount else None)
    return cls if hasattr(cls, "get_params") else None


def _failing_step(frames: list[FrameType]) -> str:
    """The step and its method, and the function that raised, as "in the model, SVC.fit"."""
    places = []
    for frame in frames:
        cls = _estimator_of(frame)
        if cls is None or cls.__name__.endswith(("Pipeline", "SearchCV")):
            continue
        if step := next((step for step, method in STEPS if hasattr(cls, method)), None):
            # scikit-learn checks the hyperparameters in a decorator around `fit`.
            method = getattr(frame.f_locals.get("fit_method"), "__name__", frame.f_code.co_name)
            places = [f"the {step}", f"{cls.__name__}.{method}"]
            if not cls.__module__.startswith("harness.steps"):  # those wrap the user's
                break
    if frames and (code := frames[-1].f_code).co_name.isidentifier():
        named = places and places[-1].endswith(f".{code.co_name}")
        places += [] if named else [code.co_qualname.rpartition("<locals>.")[2]]
    return f"in {', '.join(places)}" if places else ""


def _public_message(error: BaseException, frames: list[FrameType]) -> str:
    """The error's message with its values masked, or nothing if the user's own code wrote it."""
    last = frames[-1].f_code
    users = is_user_code(last.co_filename)
    link = error.__traceback__
    while link is not None and link.tb_next is not None:
        link = link.tb_next
    if users and link and dis.opname[last.co_code[link.tb_lasti]] == "RAISE_VARARGS":
        return ""
    names = set(BUILT_IN_TYPES)
    for frame in frames:
        if is_user_code(frame.f_code.co_filename):
            names.update(part for name in frame.f_code.co_names for part in name.split("."))
        if (cls := _estimator_of(frame)) is not None:
            with suppress(TypeError, ValueError):  # a compiled class has no signature
                names.update([cls.__name__, *inspect.signature(cls).parameters])
    try:
        message = str(error.msg if isinstance(error, SyntaxError) else error)
    except Exception:  # an exception's own __str__ may fail in any way
        return ""
    return _masked_message(
        message, last.co_filename if is_library(last.co_filename) else None, names
    )


def failure_from(error: BaseException, source_line: SourceLine | None = None) -> Failure:
    """An exception as a `Failure`, with its traceback trimmed to the user's code."""
    described = traceback.TracebackException.from_exception(error)
    public = "".join(
        f'  File "{public_path(frame.filename)}", line {frame.lineno}, in {frame.name}\n'
        f"    {_masked_line(frame.filename, frame.lineno or 0)}\n"
        for frame in described.stack
        if is_user_code(frame.filename)
    )
    link: traceback.TracebackException | None = described
    while link is not None:
        users = [frame for frame in link.stack if is_user_code(frame.filename)]
        # With no frame of the user's, the library's last ones still show where it happened.
        others = [
            frame for frame in link.stack if not frame.filename.startswith((str(PACKAGE), "<"))
        ]
        link.stack = traceback.StackSummary.from_list(users or others[-3:])
        link = link.__cause__ or link.__context__
    reason = " ".join(public_text(error, source_line).split())
    return Failure(
        "failed",
        reason if isinstance(error, StrategyError) else reason + SEPARATOR + WHOLE_ERROR,
        public and f"{public}{type(error).__name__}\n",
        detail="".join(part[:MAX_ERROR_LENGTH] for part in described.format()),
    )


@contextmanager
def recording_warnings(
    source_line: SourceLine | None, formatter: ParameterFormatter
) -> Iterator[dict[str, str]]:
    """Map each distinct warning to its public form. It is also printed, for a failure's report."""
    recorded: dict[str, str] = {}

    def record(message: Warning, category: type[Warning], path: str, line: int, *_: object) -> None:
        kind = "" if category is StrategyWarning else f"{category.__name__}: "
        full_text = kind + " ".join(str(message).split())[:MAX_WARNING_LENGTH]
        if full_text in recorded or len(recorded) >= MAX_WARNINGS:
            return
        if isinstance(message, FailedCandidateWarning):
            reason = public_text(message.error, source_line)
            recorded[full_text] = f"The candidate {formatter.text(message.params)} failed: {reason}"
        elif is_user_code(path):
            recorded[full_text] = public_text(message, _public_line(path, line))
        else:
            recorded[full_text] = public_text(
                message, _last_user_line(_plugin_frames()) or source_line
            )
        with suppress(OSError, ValueError):  # the plugin may have closed it
            print(full_text, file=sys.stderr)

    with warnings.catch_warnings(action="always"):
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.showwarning = record  # type: ignore[assignment]
        yield recorded


def _plugin_frames() -> list[traceback.FrameSummary]:
    """The stack below the task. Under --pdb, the frames above it are the user's too."""
    frames = traceback.extract_stack()
    entry = (n for n, frame in enumerate(frames) if frame.filename.endswith(TASK_FILE))
    return frames[max(entry, default=0) :]


def _masked_line(path: str, number: int) -> str:
    """A line of a source file, without its comment, strings and long numbers."""
    lines = linecache.getlines(path)
    if not 0 < number <= len(lines):
        return ""
    line, kept, end = lines[number - 1], "", 0
    try:
        for token in tokenize.generate_tokens(iter(lines).__next__):
            kind = tokenize.tok_name[token.type]
            if token.start[0] > number:
                break
            if token.end[0] < number or kind == "COMMENT" or not token.string.strip():
                continue
            if token.start[0] == number and not line[end : token.start[1]].strip():
                kept += line[end : token.start[1]]
            short = kind == "NUMBER" and len(token.string) <= MAX_DIGITS
            kept += token.string if kind in ("NAME", "OP") or short else HIDDEN
            end = token.end[1]
    except (tokenize.TokenError, SyntaxError):
        return ""
    return re.sub(f"{HIDDEN}+", HIDDEN, kept).strip()


def _masked_message(message: str, library_file: str | None, names: Collection[str]) -> str:
    """A message's first line, with only the words of the library that raised it and these `names`.

    What is in quotes is a value, and so is kept only if it is one of the `names`.
    """
    words = _library_words(library_file)

    def mask(piece: re.Match[str]) -> str:
        inner = piece[0].rstrip(".,:;!?")
        ending, bare = piece[0][len(inner) :][:1], inner.strip("()")
        is_name = all(part in names for part in bare.strip("'\"`").split("."))
        return piece[0] if is_name or bare.lower() in words else HIDDEN + ending

    first = message.strip().partition("\n")[0][:MAX_MESSAGE_LENGTH]
    masked = re.sub(rf"{HIDDEN}(?:\W? {HIDDEN})+", HIDDEN, PIECE.sub(mask, first))
    return masked if WORD.search(masked) else ""


@lru_cache(32)
def _library_words(path: str | None) -> frozenset[str]:
    """The words of the messages in a library's source file, and those of compiled code."""
    words = set(COMPILED_WORDS.split())
    with suppress(SyntaxError, ValueError):
        nodes = list(ast.walk(ast.parse("".join(linecache.getlines(path or "")))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            text = node.value if isinstance(node, ast.Constant) and node not in docstrings else None
            if isinstance(text, str) and " " in text and len(text) <= MAX_TEMPLATE_LENGTH:
                words.update(WORD.findall(text.lower()))
    return frozenset(words)
