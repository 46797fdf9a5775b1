"""Every setting as a flag, and any other flag as an argument for vLLM."""

import argparse
import json
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

from pydantic import ValidationError
from pydantic_settings import SettingsError

from ocrserve.engine.arguments import CommandSettings, merged
from ocrserve.errors import StartupError
from ocrserve.settings import ENV_PREFIX, Settings

# Values that `--engine-args` takes, and vLLM's parser does not.
_JSON_VALUE = re.compile(r"--[\w.-]+[= ](true|false|null|\[.*\])", re.IGNORECASE | re.DOTALL)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_settings(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "settings",
        f"Each is also a variable, such as {ENV_PREFIX}MAX_PAGES. "
        "Any other flag goes to vLLM, such as --gpu-memory-utilization 0.8.",
    )
    for name, field in Settings.model_fields.items():
        is_switch = field.annotation in (bool, bool | None)
        has_default = isinstance(field.default, int | str) and not is_switch
        text = (
            f"{field.description} Default: {field.default}." if has_default else field.description
        )
        kind: dict[str, Any] = {"metavar": "VALUE"}
        if is_switch:
            kind = {"action": argparse.BooleanOptionalAction}
        group.add_argument(_flag(name), default=argparse.SUPPRESS, help=text, **kind)


def _value(text: str) -> Any:
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text


def vllm_arguments(words: Sequence[str]) -> dict[str, Any]:
    """`--a-b 1 --c --no-d --e.f=g` as `{"a_b": 1, "c": True, "d": False, "e": {"f": "g"}}`."""
    result: dict[str, Any] = {}
    pending = list(words)
    while pending:
        word = pending.pop(0)
        if not (match := re.fullmatch(r"--([\w.-]+)(?:=(.*))?", word, re.DOTALL)):
            raise StartupError(f"Unexpected argument {word!r}: write flags as --name value.")
        name, text = match[1].replace("-", "_"), match[2]
        if text is None and pending and not pending[0].startswith("--"):
            text = pending.pop(0)
        value = not name.startswith("no_") if text is None else _value(text)
        *parents, leaf = (name.removeprefix("no_") if text is None else name).split(".")
        target = result
        for parent in parents:
            target = target.setdefault(parent, {})
        target[leaf] = value
    return result


def _split(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The flags that have a JSON list or constant as their value, and the flags for vLLM."""
    flags: list[list[str]] = []
    for word in words:
        if word.startswith("-") or not flags:
            flags.append([])
        flags[-1].append(word)
    ours = [flag for flag in flags if _JSON_VALUE.fullmatch(" ".join(flag))]
    return [*chain(*ours)], [*chain(*(flag for flag in flags if flag not in ours))]


def settings_from(arguments: argparse.Namespace, rest: Sequence[str]) -> Settings:
    """Flags win over variables. Raises StartupError, which never quotes a setting's value."""
    given = {name: v for name, v in vars(arguments).items() if name in Settings.model_fields}
    as_json, for_vllm = _split(rest)
    try:
        if "engine_args" in given:
            given["engine_args"] = _value(given["engine_args"])
        settings = CommandSettings(**given, vllm_flags=tuple(for_vllm))
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        raise StartupError(
            f"{_flag(name)} ({ENV_PREFIX}{name.upper()}) is invalid: {first['msg']}."
        ) from None
    except SettingsError:
        raise StartupError(f"{ENV_PREFIX}ENGINE_ARGS must be a JSON object.") from None
    named = {name.replace("-", "_"): value for name, value in settings.engine_args.items()}
    return settings.model_copy(update={"engine_args": merged(named, vllm_arguments(as_json))})
