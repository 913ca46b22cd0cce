"""The slow network's schedule, which the live trainer and backtests share."""

from remem.policy.slow.history import SlowHistory
from remem.policy.slow.policy import SlowPolicy, cut_in_force, refit_cut
from remem.progress import Report, silent
from remem.settings import Settings


def cuts_due(slow: SlowPolicy | None, start: int, last_cut: int, settings: Settings) -> list[int]:
    """The fits that `slow` lacks, from the one in force at `start` up to `last_cut`. Oldest first."""
    first_cut = cut_in_force(start, settings.slow)
    if not settings.slow.refit_days:
        return [] if slow else [first_cut]
    cuts = [max(first_cut, refit_cut(last_cut, settings.slow))]
    while cuts[0] > first_cut:
        cuts.insert(0, refit_cut(cuts[0] - 1, settings.slow))
    return [cut for cut in cuts if slow is None or cut > slow.newest_cut]


def refitted(
    slow: SlowPolicy | None,
    history: SlowHistory,
    cuts: list[int],
    settings: Settings,
    report: Report = silent,
) -> SlowPolicy:
    """With a fit added for each cut. PyTorch is imported only if there is one."""
    fits = list(slow.fits) if slow else []
    for done, cut in enumerate(cuts):
        from remem.policy.training.slow_fitting import fit_slow

        report("Fitting the slow network", done, len(cuts))
        fits.append(fit_slow(history, cut, settings))
    return SlowPolicy(fits)


def for_period(
    history: SlowHistory, start: int, end: int, settings: Settings, report: Report = silent
) -> SlowPolicy:
    """With every fit that the live bot would have had between these times."""
    cuts = cuts_due(None, start, cut_in_force(end, settings.slow), settings)
    return refitted(None, history, cuts, settings, report)
