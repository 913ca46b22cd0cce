"""Commands on a running bot's memories and debates."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from remem.errors import UserError
from remem_cli.options.common import HomeOption, JsonOption
from remem_cli.options.file_options import reads_files
from remem_cli.output import printing

if TYPE_CHECKING:
    from remem.files import ReadOptions

Out = Annotated[Path, typer.Argument(metavar="FILE.jsonl", help="Where to write.")]
NoteText = Annotated[str | None, typer.Argument(help="The note.")]
NoteFile = Annotated[Path | None, typer.Option(help="A text file, such as a report.")]
NoteSymbols = Annotated[list[str] | None, typer.Option(help="What it is about. Repeatable.")]
NoteCharacter = Annotated[str | None, typer.Option(help="Tell only this character.")]
SymbolFilter = Annotated[str | None, typer.Option(help="Only those on this symbol or the whole market.")]
_LASTING = "It lasts 7, 90 or 365 days of market time, from now."
_LONGEST_SHOWN = 900
_BYTES_A_REQUEST = 40 * 2**20


def register(app: typer.Typer) -> None:
    memory = typer.Typer(help="Search, edit, export and import a running bot's memory.", no_args_is_help=True)
    for command in (search, notes, add, edit, remove, reads_files(seed), undo, export):
        memory.command()(command)
    memory.command("import")(import_)
    debates = typer.Typer(help="Export a running bot's debates.", no_args_is_help=True)
    debates.command("export")(export_debates)
    app.add_typer(memory, name="memory", rich_help_panel="Watch and steer")
    app.add_typer(debates, name="debates", rich_help_panel="Watch and steer")


def search(
    words: Annotated[str | None, typer.Argument(help="What to look for among notes and headlines.")] = None,
    like: Annotated[str | None, typer.Option(metavar="SYMBOL", help="Find moments like its present.")] = None,
    layer: Annotated[str | None, typer.Option(metavar="short|middle|long", help="Only this layer.")] = None,
    symbol: SymbolFilter = None,
    limit: Annotated[int, typer.Option(help="How many on a page.")] = 10,
    page: Annotated[int, typer.Option(min=1, help="Which page.")] = 1,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find memories by their words, or by likeness to a symbol's market now."""
    from remem_cli.bot.client import GatewayClient

    if bool(words) == bool(like):
        raise UserError("Give words to look for or --like SYMBOL, one of the two.")
    skipped = (page - 1) * limit
    where = {"layer": layer, "symbol": symbol, "limit": limit, "cursor": skipped}
    found = GatewayClient.find(home).get("memories/search", q=words, like=like, **where)
    items, total = found["items"], found["total"]
    if as_json:
        typer.echo(json.dumps(found, indent=2))
    elif items:
        rows = ([str(m["id"]), f"{m['score']['total']:.2f}", m["time"][:10], _opening(m)] for m in items)
        printing.print_table("", ["Id", "Likeness" if like else "Score", "Day", "Memory"], rows, text=True)
        more = f" For more, add --page {page + 1}." if found["next_cursor"] else ""
        typer.echo(f"{skipped + 1:,} to {skipped + len(items):,} of {total:,}.{more}")
    else:
        typer.echo(
            f"There is no page {page}: the matches end at {total:,}." if total else "No memory matches."
        )


def notes(
    symbol: SymbolFilter = None,
    limit: Annotated[int, typer.Option(help="How many.")] = 50,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List your own notes, newest first, with the ids that `edit` and `remove` take."""
    from remem_cli.bot.client import GatewayClient

    found = GatewayClient.find(home).get("memories", kind="note", symbol=symbol, limit=limit)
    if as_json:
        typer.echo(json.dumps(found, indent=2))
    elif found["items"]:
        rows = ([str(m["id"]), m["time"][:10], _end(m), _audience(m), _opening(m)] for m in found["items"])
        printing.print_table("", ["Id", "Day", "Kept until", "About", "Note"], rows, text=True)
        if found["next_cursor"]:
            typer.echo("There are older ones. Raise --limit to see them.")
    else:
        typer.echo("There are no notes. Add one with `remem memory add`.")


def _audience(note: dict[str, Any]) -> str:
    about = ", ".join(note["symbols"]) or "the whole market"
    return f"{about}, for {note['character']}" if note["character"] else about


def _end(note: dict[str, Any]) -> str:
    return str(note["kept_until"] or "removed")[:10]


def _opening(memory: dict[str, Any]) -> str:
    text: str = memory["text"]
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}… ({len(text):,} characters)"


def add(
    text: NoteText = None,
    file: NoteFile = None,
    layer: Annotated[str, typer.Option(metavar="short|middle|long", help=_LASTING)] = "middle",
    symbol: NoteSymbols = None,
    character: NoteCharacter = None,
    home: HomeOption = None,
) -> None:
    """Give the characters a note or a report of your own."""
    from remem.files import read_text
    from remem_cli.bot.client import GatewayClient

    if bool(text) == bool(file):
        raise UserError("Give the note's text or a --file, one of the two.")
    note = {"text": read_text(file) if file else text, "source": file.name[:80] if file else "user"}
    facts = {"layer": layer, "symbols": symbol or [], "character": character}
    (added,) = GatewayClient.find(home).post("memories", note | facts)["items"]
    typer.echo(f"Added memory {added['id']}, kept until {_end(added)}. Debates see it from the next hour.")


def edit(
    note: Annotated[int, typer.Argument(metavar="ID", help="From `remem memory notes`.")],
    text: NoteText = None,
    file: NoteFile = None,
    layer: Annotated[str | None, typer.Option(metavar="short|middle|long", help=_LASTING)] = None,
    symbol: NoteSymbols = None,
    whole_market: Annotated[bool, typer.Option("--whole-market", help="Take its symbols off.")] = False,
    character: NoteCharacter = None,
    everyone: Annotated[bool, typer.Option("--everyone", help="Tell all the characters.")] = False,
    home: HomeOption = None,
) -> None:
    """Correct one of your notes. What you leave out stays as it is."""
    from remem.files import read_text
    from remem_cli.bot.client import GatewayClient

    for one, other, clash in (
        ("the note's text", "a --file", text and file),
        ("--symbol", "--whole-market", symbol and whole_market),
        ("--character", "--everyone", character and everyone),
    ):
        if clash:
            raise UserError(f"Give {one} or {other}, not both.")
    given = {"text": read_text(file) if file else text, "layer": layer, "character": character}
    change: dict[str, object] = {name: value for name, value in given.items() if value is not None}
    if symbol or whole_market:
        change["symbols"] = symbol or []
    if everyone:
        change["character"] = None
    if not change:
        raise UserError("Give the new text, or what else to correct: --symbol, --character or --layer.")
    corrected = GatewayClient.find(home).send("PATCH", f"memories/{note}", json=change)
    facts = f"about {_audience(corrected)}, kept until {_end(corrected)}"
    typer.echo(f"Memory {note}, {facts}, now says: {_opening(corrected)}")


def remove(
    ids: Annotated[list[int], typer.Argument(metavar="ID...", help="From `remem memory notes` or `search`.")],
    home: HomeOption = None,
) -> None:
    """Take notes out of use. The debates that cited them can still show them."""
    from remem_cli.bot.client import GatewayClient

    client = GatewayClient.find(home)
    for key in ids:
        client.send("DELETE", f"memories/{key}")
        typer.echo(f"Removed memory {key}.")


def seed(
    options: "ReadOptions",
    file: Annotated[Path, typer.Argument(help="Trading records: date, symbol, side and size.")],
    home: HomeOption = None,
) -> None:
    """Remember someone's past trades in the symbols that the bot follows."""
    from remem.files import match_trades, read_trades
    from remem.memory.seeding import trade_notes
    from remem.memory.transfer import note_line
    from remem_cli.bot.client import GatewayClient

    client = GatewayClient.find(home)
    symbols = client.get("status")["symbols"]
    trades, warnings = match_trades(read_trades(file, options), symbols, str(file))
    if not trades:
        raise UserError(" ".join(warnings))
    printing.warn(warnings)
    lines = "\n".join(map(note_line, trade_notes(trades, source=file.name)))
    added = client.post("memories/import", content=lines.encode())["added"]
    typer.echo(f"Added {added:,} memories. They fade from their own dates, so old ones are soon purged.")


def undo(edit: Annotated[int, typer.Argument(help="The edit's id.")], home: HomeOption = None) -> None:
    """Take back one of the edits that Refine made."""
    from remem_cli.bot.client import GatewayClient

    undone = GatewayClient.find(home).post(f"memories/edits/{edit}/undo")
    typer.echo(f"Edit {edit} is undone. Back again: {', '.join(map(str, undone['removed']))}.")


def export(out: Out, home: HomeOption = None) -> None:
    """Write every live memory, one JSON object a line."""
    _save("memories", out, home)


def export_debates(
    out: Out,
    home: HomeOption = None,
    portfolio: Annotated[str, typer.Option(metavar="NAME", help="One that holds its own debates.")] = "main",
) -> None:
    """Write every judged debate, with its prompts, replies and outcomes, one JSON object a line."""
    _save("debates", out, home, portfolio=portfolio)


def import_(file: Annotated[Path, typer.Argument(help="An export.")], home: HomeOption = None) -> None:
    """Add exported memories. Those that are here already are skipped."""
    from remem.files import read_text
    from remem_cli.bot.client import GatewayClient

    client, rest, added = GatewayClient.find(home), read_text(file).encode(), 0
    while rest:
        end = rest.find(b"\n", _BYTES_A_REQUEST) + 1 or len(rest)
        added += client.post("memories/import", content=rest[:end])["added"]
        rest = rest[end:]
    typer.echo(f"Added {added:,} memories.")


def _save(what: str, out: Path, home: Path | None, **query: object) -> None:
    from remem_cli.bot.client import GatewayClient

    printing.require_writable(out)
    content = b"".join(GatewayClient.find(home).download(f"{what}/export", **query))
    printing.write_file(out, content)
    typer.echo(f"Wrote {len(content.splitlines()):,} {what} to {out}.", err=True)
