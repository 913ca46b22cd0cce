"""A report as one HTML page that needs no network."""

import re

from jinja2 import Environment, PackageLoader, Template

from remem_lab.reports.document import Document


def template(name: str) -> Template:
    return Environment(loader=PackageLoader("remem_lab.reports", "."), autoescape=True).get_template(name)


def render(document: Document) -> str:
    from plotly.offline import get_plotlyjs

    first, *rest = re.split(r"(?<=\.) ", document.headline, maxsplit=1)
    return template("page.html").render(
        document=document,
        first_sentence=first,
        rest="".join(rest),
        plotly=get_plotlyjs() if document.charts else "",
    )
