"""The `starcast` command. Each command imports what it needs, so that `--help` is quick."""

import io
import sys
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from typer.core import TyperGroup

from starcast.cli import analysis, answering, data, runs, serving, training
from starcast.cli.shared import err, out
from starcast_core.errors import HeldBackError, StarcastError, causes_of

HELD_BACK = 3
"""The exit status when a run was saved and not activated. Other failures give 1, and misuse 2."""


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A usage error quotes the misplaced word, which may be a URL with its password."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if message := getattr(error, "message", None):
                from starcast_core.store.urls import is_connection_text

                for word in filter(is_connection_text, sys.argv[1:]):
                    message = message.replace(word, "a database's URL")
                vars(error)["message"] = message
            raise


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
app.command()(serving.demo)
app.command("import")(data.import_)
app.command()(training.train)
app.command()(analysis.evaluate)
app.command()(serving.serve)
app.command()(answering.predict)
app.command()(answering.recommend)
app.command()(analysis.factors)
app.command()(answering.report)
app.command()(data.export)
app.command()(data.backup)
app.command()(data.restore)
app.command()(serving.bootstrap)
app.add_typer(runs.app, name="runs")
app.add_typer(data.events_app, name="events")


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        out.print(f"starcast {version('starcast')}")
        raise typer.Exit


@app.callback()
def starcast(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Rating predictions and recommendations from ratings, views and purchases."""


def main() -> None:
    """Run the command. An error that the user can act on is printed with no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An id need not fit the locale.
    try:
        return app(prog_name="starcast")  # type: ignore[no-any-return]
    except HeldBackError as error:
        err.print(str(error))
        sys.exit(HELD_BACK)
    except StarcastError as error:
        cause = str(error)
    except ValidationError as error:
        cause = causes_of(error)
    except MemoryError:
        cause = "There is not enough memory."
    except OSError as error:
        cause = f"{error.strerror or error}: {error.filename}".removesuffix(": None")
    err.print(f"Error: {cause}")
    sys.exit(1)
