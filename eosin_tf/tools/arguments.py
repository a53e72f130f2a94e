"""Check a command line before Fire sees it.

Fire would run a command before refusing a mistyped flag, and read a path such as `1e3` as a number.
"""

import difflib
import inspect
from collections import deque
from collections.abc import Collection
from typing import get_args

from eosin_tf.errors import UserError
from eosin_tf.tools.help import examples, parameters

_SWITCH = {"true": True, "false": False}
Parameters = dict[str, inspect.Parameter]


def suggestion(word: str, choices: Collection[str]) -> str:
    matches = difflib.get_close_matches(word, choices, 1)
    return f" Did you mean {matches[0]}?" if matches else ""


def for_fire(name: str, arguments: list[str]) -> list[str]:
    """The same arguments, each as a Python literal of its parameter's type."""
    known = parameters(name)
    try:
        paths, values = _parse(name, arguments, known)
        _check_complete(name, paths, values, known)
    except ValueError as mistake:
        raise UserError(
            f"{mistake}\nExample: {examples(name)[0]}   (more: eosin {name} --help)"
        ) from None
    return [repr(path) for path in paths] + [f"--{key}={value!r}" for key, value in values.items()]


def _parse(
    name: str, arguments: list[str], known: Parameters
) -> tuple[list[str], dict[str, object]]:
    flags = {f"--{key}": p for key, p in known.items() if p.kind is not p.VAR_POSITIONAL}
    waiting = deque(arguments)
    paths: list[str] = []
    values: dict[str, object] = {}
    while waiting:
        word = waiting.popleft()
        if word == "--":
            return paths + list(waiting), values
        if not word.startswith("-"):
            paths.append(word)
            continue
        typed, equals, text = word.partition("=")
        flag = typed[:2] + typed[2:].replace("-", "_")
        if flag not in flags:
            raise ValueError(f"{name} has no option {typed}.{suggestion(flag, flags)}")
        parameter = flags[flag]
        if not equals:
            text = _take_value(parameter, waiting)
        if not text:
            raise ValueError(f"{typed} needs a value.")
        if parameter.name in values:
            raise ValueError(f"{typed} needs to be given once.")
        try:
            values[parameter.name] = _convert(text, parameter)
        except (ValueError, KeyError):
            raise ValueError(f"{typed} cannot be '{text}'.") from None
    return paths, values


def _take_value(parameter: inspect.Parameter, waiting: deque[str]) -> str:
    """A switch needs none."""
    following = waiting[0] if waiting else "--"
    if parameter.annotation is bool:
        return waiting.popleft() if following.lower() in _SWITCH else "true"
    return "" if following.startswith("--") else waiting.popleft()


def _check_complete(
    name: str, paths: list[str], values: dict[str, object], known: Parameters
) -> None:
    for key, parameter in known.items():
        is_required_flag = (
            parameter.kind is parameter.KEYWORD_ONLY and parameter.default is parameter.empty
        )
        if is_required_flag and key not in values:
            raise ValueError(f"{name} needs --{key}.")
    takes_many = any(parameter.kind is parameter.VAR_POSITIONAL for parameter in known.values())
    if "" in paths or (takes_many and not paths):
        raise ValueError(f"{name} needs a file or folder to work on.")
    try:
        inspect.Signature(list(known.values())).bind(*paths, **values)
    except TypeError as error:
        raise ValueError(f"{name}: {error}.") from None


def _convert(text: str, parameter: inspect.Parameter) -> object:
    kinds = get_args(parameter.annotation) or (parameter.annotation,)
    if bool in kinds:
        return _SWITCH[text.lower()]
    for kind in (int, float):
        if kind in kinds:
            return kind(text)
    return text
