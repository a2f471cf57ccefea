"""A command's flags, made from the pydantic class that declares those options."""

import functools
import inspect
import typing
from collections.abc import Callable, Container
from typing import Annotated, Any

import typer
from pydantic import BaseModel

Command = Callable[..., None]


def flags_from(
    model: type[BaseModel],
    name: str = "options",
    *,
    panel: str | None = None,
    without: Container[str] = (),
    with_commas: Container[str] = (),
) -> Callable[[Command], Command]:
    """Give a command a flag for each field of `model`, and pass it the model as `name`.

    The flag of a tuple is repeated for each value or, if it is `with_commas`, takes them all at
    once. `panel` is the heading under which `--help` lists the flags.
    """
    hints = typing.get_type_hints(model)
    flags = [
        _flag(model, field, hints[field], panel, field in with_commas)
        for field in model.model_fields
        if field not in without
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**arguments: Any) -> None:
            given = {}
            for field in (flag.name for flag in flags):
                if (value := arguments.pop(field)) is None:
                    continue
                if field in with_commas:
                    value = [word.strip() for word in value.split(",")]
                given[field] = value
            command(**arguments, **{name: model(**given)})

        own = inspect.signature(command).parameters.values()
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in own if p.name != name] + flags
        vars(with_flags)["__signature__"] = inspect.Signature(parameters)
        with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_flags

    return decorate


def given_flags(context: typer.Context) -> set[str]:
    """The names of the parameters that the user gave, and that are not just at their defaults."""
    sources = {name: context.get_parameter_source(name) for name in context.params}
    return {name for name, source in sources.items() if source and source.name != "DEFAULT"}


def _flag(
    model: type[BaseModel], name: str, kind: Any, panel: str | None, with_commas: bool
) -> inspect.Parameter:
    """The parameter from which Typer makes the flag of one field, whose plain type is `kind`."""
    field = model.model_fields[name]
    default, spellings = field.default, [f"--{name}", f"-{name}"] if len(name) == 1 else []
    if kind is bool or field.alias:
        spellings = [f"--{field.alias or name}"]
    if any(typing.get_origin(own) is tuple for own in (kind, *typing.get_args(kind))):
        kind, default = str | None if with_commas else list[str] | None, None
    option = typer.Option(
        *spellings,
        help=field.description,
        metavar="A,B" if with_commas else None,
        rich_help_panel=panel,
    )
    annotation = Annotated[kind, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
