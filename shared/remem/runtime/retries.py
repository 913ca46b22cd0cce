"""Sends a request to another host again, a few times, while its failure is likely to pass."""

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from remem.errors import Unavailable

ATTEMPTS = 3


class RequestFailed(Unavailable):
    def __init__(self, text: str, *, will_pass: bool, retry_after_s: float = 0.0) -> None:
        """`retry_after_s` is the pause that the host asked for, if it did."""
        super().__init__(text)
        self.will_pass, self.retry_after_s = will_pass, retry_after_s


def retrying(
    first_pause_s: float = 0.1, *, growth: float = 2, attempts: int = ATTEMPTS, longest_wait_s: float = 65
) -> AsyncRetrying:
    """Call the result with a coroutine function and its arguments. The last failure is raised as it is.

    It waits as long as the host asks. If that is over `longest_wait_s`, the request is given up at once.
    """

    def is_worth_retrying(error: BaseException) -> bool:
        return isinstance(error, RequestFailed) and error.will_pass and error.retry_after_s <= longest_wait_s

    def pause_s(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        asked_s = error.retry_after_s if isinstance(error, RequestFailed) else 0.0
        return max(first_pause_s * growth ** (state.attempt_number - 1), asked_s)

    return AsyncRetrying(
        retry=retry_if_exception(is_worth_retrying),
        stop=stop_after_attempt(attempts),
        wait=pause_s,
        reraise=True,
    )
