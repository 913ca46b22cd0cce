"""The two kinds of expected failure: those that need a person, and those worth retrying."""


class UserError(Exception):
    """Needs a person. The message names the cause and the way out, and is shown without a traceback."""


class Unavailable(Exception):
    """A peer cannot answer now. Retry later, or carry on without it."""


class Unanswered(Unavailable):
    """A request was sent and no answer came, so it may have been carried out."""

    ADVICE = "It is not known whether this was carried out. Look before you try again."


def described(error: BaseException) -> str:
    """Its kind and its message. A library's `repr` may lack the message, and its `str` may be empty."""
    return f"{type(error).__name__}: {error}".removesuffix(": ")
