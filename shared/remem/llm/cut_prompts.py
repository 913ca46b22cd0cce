"""Tells from a server's count of tokens that it cut a prompt, which Ollama does without an error."""

_KEPT_TOKENS = (4, 5, 24, 25)
"""What Ollama keeps of a prompt's start: 4 by default and 24 for Llama 3, plus any opening token."""
_CONTEXT_UNITS = (1_024, 1_000)
_FEWEST_OF_THE_ESTIMATE, _MOST_OF_THE_ESTIMATE = 0.4, 1.1
"""Bounds on a whole prompt's count. SmolLM2's tokenizer gives 0.93 of our estimate, and GPT-2's 0.67."""


def was_cut(counted: int, estimate: int) -> bool:
    """Whether the count is just what Ollama leaves of a prompt that is too long for some usual context."""
    return _fills_a_context(counted, estimate) or _fills_half_a_context(counted, estimate)


def is_too_few(counted: int, estimate: int) -> bool:
    """A cut is likely then, but not sure: some servers leave the tokens that they had cached uncounted."""
    return counted < _FEWEST_OF_THE_ESTIMATE * estimate


def _fills_a_context(counted: int, estimate: int) -> bool:
    """As before Ollama 0.30.11. A whole prompt may count as much, so a rare size alone proves nothing."""
    return any(
        _is_round(context)
        and context < estimate
        and (context.bit_count() == 1 or is_too_few(counted, estimate))
        for context in (counted, counted + 1)
    )


def _fills_half_a_context(counted: int, estimate: int) -> bool:
    """Since then it frees half of what follows the kept tokens, which leaves 2,050 or 2,051 of 4,096."""
    contexts = (2 * counted - kept - kept % 2 for kept in _KEPT_TOKENS)
    return any(_is_round(context) and context <= _MOST_OF_THE_ESTIMATE * estimate for context in contexts)


def _is_round(context: int) -> bool:
    return context > 0 and any(context % unit == 0 for unit in _CONTEXT_UNITS)
