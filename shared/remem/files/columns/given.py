"""`--columns`: what the user says of a file whose own header is absent, foreign or misleading."""

import re
from collections.abc import Sequence
from dataclasses import replace

from remem.errors import UserError
from remem.files.columns.forms import CANDLES, FUNDING, HEADLINES, SENTIMENT, TRADES, Form, match_titles

_FORMS = (CANDLES, TRADES, HEADLINES, SENTIMENT, FUNDING)


def with_columns(form: Form, given: Sequence[str]) -> Form:
    """One command reads several kinds of file, and each `--columns` is for the kinds that have its fields."""
    for text in given:
        parts = [part.strip() for part in re.split(r"[,;]", text)]
        if "=" in text:
            form = replace(form, given_titles={**form.given_titles, **_titles_for(form, parts, text)})
        elif _form_of(parts, text).what == form.what:
            form = replace(form, given_order=parts)
    return form


def _form_of(names: list[str], text: str) -> Form:
    for form in _FORMS:
        if form.is_met_by(match_titles(names, form)):
            return form
    needs = "; ".join(f"{form.what} need {', '.join(form.required)}" for form in _FORMS)
    raise UserError(f"--columns {text!r} lacks a field: {needs}. Write - for a column to skip.")


def _titles_for(form: Form, pairs: list[str], text: str) -> dict[str, str]:
    if not any(_titles(each, pairs) for each in _FORMS):
        fields = "; ".join(f"{each.what} have {', '.join(each.spellings)}" for each in _FORMS)
        raise UserError(f"--columns {text!r} must give FIELD=TITLE for fields of one kind of file: {fields}.")
    return _titles(form, pairs)


def _titles(form: Form, pairs: list[str]) -> dict[str, str]:
    """Empty unless every pair is one of the form's fields and a title."""
    titles = {}
    for pair in pairs:
        name, _, title = (part.strip() for part in pair.partition("="))
        fields = [name.lower()] if name.lower() in form.spellings else list(match_titles([name], form))
        if not (name and title and fields):
            return {}
        titles[fields[0]] = title
    return titles


def advice(form: Form, missing: Sequence[str]) -> str:
    fields = form.required + tuple(name for name in form.numbers if name not in form.required)
    by_title = ",".join(f"{name}=ITS TITLE" for name in missing)
    return (
        f"Say what its columns hold, in the file's order and with - for one to skip, as in "
        f"--columns {','.join(fields)}, or by title, as in --columns '{by_title}'."
    )
