"""Settings of the forecast trial."""

from remem.settings.section import Section


class TrialSettings(Section):
    models: bool = True
    """Whether each language model in use enters, with one call a round."""
    model_variants: bool = False
    """Each also enters without memory, and as the debating characters. That takes more calls."""
