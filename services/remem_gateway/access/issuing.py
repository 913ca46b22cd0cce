"""Makes a token for its holder, for the route and the command alike."""

from remem.errors import UserError
from remem.settings import Settings
from remem.text import first_few, one_line
from remem_gateway.access.tokens import ScopedToken, Tokens, login_link

LONGEST_LABEL = 80


class IssuedToken(ScopedToken):
    token: str
    """It is shown this once."""
    link: str | None
    """For a read-only one: it signs a browser in."""
    public_url: str | None
    """Where its holder reaches the bot, if that is set."""


def issue(tokens: Tokens, settings: Settings, url: str, portfolio: str | None, label: str) -> IssuedToken:
    """`url` is the gateway's own address, for a bot that has no public one."""
    agents = [name for name, each in settings.running_portfolios.items() if each.strategy == "external"]
    if portfolio is not None and portfolio not in agents:
        way_out = f"Choose among {first_few(agents, 20)}." if agents else "Enter one first."
        raise UserError(
            f'Only a running portfolio with strategy = "external" can have a token, and {portfolio!r} is '
            f"none. {way_out}"
        )
    token, text = tokens.create(portfolio, one_line(label, LONGEST_LABEL))
    link = None if portfolio else login_link(settings.gateway.public_url or url, text)
    return IssuedToken(**dict(token), token=text, link=link, public_url=settings.gateway.public_url or None)
