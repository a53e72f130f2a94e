"""Help, from the commands' signatures and docstrings."""

import inspect
import re
import textwrap

import eosin_tf

COMMANDS = (
    "demo",
    "predict",
    "review",
    "sample",
    "calibrate",
    "study",
    "train",
    "evaluate",
    "crossval",
    "export",
    "summary",
    "card",
)
_PLACEHOLDERS = {"out": "DIR", "metadata": "FILE"}


def parameters(name: str) -> dict[str, inspect.Parameter]:
    return dict(inspect.signature(getattr(eosin_tf, name)).parameters)


def _documentation(name: str) -> str:
    return inspect.getdoc(getattr(eosin_tf, name)) or ""


def examples(name: str) -> list[str]:
    return re.findall(r"^ +(eosin .*)", _documentation(name), re.MULTILINE)


def overview() -> str:
    lines = [f"  {name:<9} {_documentation(name).split('.')[0]}." for name in COMMANDS]
    shown = "\n  ".join(examples("demo") + examples("predict"))
    return "\n".join(
        [
            "Count eosinophils in H&E images, with uncertainty. For research use only.\n",
            "Usage: eosin COMMAND [--help]\n",
            *lines,
            f"\nExamples:\n  {shown}",
        ]
    )


def command_help(name: str) -> str:
    text = _documentation(name)
    described = dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", text, re.MULTILINE))
    usage, lines = [f"Usage: eosin {name}"], []
    for key, parameter in parameters(name).items():
        label, default = _label(parameter), parameter.default
        note = " ".join(described[key].split())
        if default is parameter.empty:
            usage.append(f"{label} {_PLACEHOLDERS[key]}" if label.startswith("--") else label)
        elif default is not None and default is not False:
            note += f" Default: {default}."
        lines.append(
            textwrap.fill(note, 100, initial_indent=f"  {label:<16} ", subsequent_indent=" " * 19)
        )
    title = text.split("\n")[0]
    shown = [f"  {example}" for example in examples(name)]
    return "\n".join([title, "", " ".join(usage) + " [options]\n", *lines, "\nExamples:", *shown])


def _label(parameter: inspect.Parameter) -> str:
    if parameter.kind is parameter.KEYWORD_ONLY:
        return f"--{parameter.name}"
    if parameter.kind is parameter.VAR_POSITIONAL:
        return f"{parameter.name.upper()}..."
    return parameter.name.upper()
