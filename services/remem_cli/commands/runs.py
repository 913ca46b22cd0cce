"""Commands on stored runs."""

import json
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remem.home import Home
from remem_cli.options.common import HomeOption, JsonOption
from remem_cli.options.lab_options import ReportFile
from remem_cli.options.strategy_options import SeriesOption, SetOption, parsed_assignments, series_settings
from remem_cli.output import documents, printing

if TYPE_CHECKING:
    from remem_lab.research.runs.repeating import Repeat
    from remem_lab.research.runs.store import RunStore

_MOST_DIFFERENCES = 12
RunArgument = Annotated[str, typer.Argument(metavar="RUN", help="A number from `remem runs list`, or last.")]


def register(app: typer.Typer) -> None:
    runs = typer.Typer(
        help="See, compare and repeat your backtests, sweeps and evaluations.", no_args_is_help=True
    )
    runs.command("list")(list_runs)
    for command in (show, compare, repeat):
        runs.command()(command)
    app.add_typer(runs, name="runs", rich_help_panel="Research")


def list_runs(
    strategy: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only those of this strategy or portfolio.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most to list.")] = 20,
    report: ReportFile = None,
    as_json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """List the stored runs, newest first."""
    from remem_lab.reports.runs import list_document, list_row

    store, damaged, name = _store(home), list[str](), strategy and Path(strategy).stem
    wanted = (
        run for run in store.newest_first(damaged.append) if name in (None, run.name, run.summary["strategy"])
    )
    runs = [run.record for run in islice(wanted, limit)]
    documents.show(
        list_document(store.root, runs, damaged), [*map(list_row, runs)] if as_json else None, report
    )


def show(
    run: RunArgument = "last", report: ReportFile = None, as_json: JsonOption = False, home: HomeOption = None
) -> None:
    """Show a run's results, and all that went into it."""
    from remem_lab.reports.runs import run_document

    stored = _store(home).get(run)
    document = run_document(stored.record, stored.curves, stored.cards, home)
    documents.show(document, stored.as_json() if as_json else None, report)


def compare(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Numbers from `remem runs list`, or last.")
    ],
    report: ReportFile = None,
    as_json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Show runs side by side, with what differs between them."""
    from remem_lab.research.runs.comparing import compare_runs

    found = compare_runs(_store(home), runs)
    documents.show(found.document(), found.summary if as_json else None, report)


def repeat(
    run: RunArgument = "last",
    data: Annotated[list[Path] | None, typer.Option(help="Where its candles are now, if they moved.")] = None,
    history: Annotated[list[Path] | None, typer.Option(help="The same for its daily history.")] = None,
    funding: Annotated[list[Path] | None, typer.Option(help="The same for its funding.")] = None,
    strategy: Annotated[
        str | None, typer.Option(metavar="NAME|FILE.py", help="Run this in place of the stored strategy.")
    ] = None,
    sets: SetOption = None,
    series: SeriesOption = None,
    as_json: JsonOption = False,
    home: HomeOption = None,
) -> None:
    """Run a stored run again, and say what has changed. It exits with 1 unless the result is the same."""
    from remem_cli.output import backtests, evaluations
    from remem_lab.research.runs import repeating

    given = repeating.StandIns(
        data_paths=data or (),
        history_paths=history or (),
        funding_paths=funding or (),
        strategy=strategy,
        values=parsed_assignments(sets) | series_settings(series),
    )
    runners = repeating.Runners(backtests.run_for_free, evaluations.run_for_free)
    found = repeating.repeat(_store(home), run, given, runners)
    if as_json:
        typer.echo(json.dumps(found.as_json(), indent=2))
    else:
        _show_repeat(found)
    documents.tell_stored(found.result.run_id)
    if not found.identical:
        raise typer.Exit(1)


def _show_repeat(found: "Repeat") -> None:
    for change in found.changes:
        printing.console().print(change)
    rows = [
        [key, *(f"{each:.10g}" if isinstance(each, float) else str(each) for each in values)]
        for key, values in islice(found.differences.items(), _MOST_DIFFERENCES)
    ]
    if rows:
        printing.print_table("The first figures that differ", ["", "Then", "Now"], rows)
    printing.console().print(found.verdict, style="bold")


def _store(home: Path | None) -> "RunStore":
    from remem_lab.research.runs.store import RunStore

    return RunStore(Home.at(home).runs)
