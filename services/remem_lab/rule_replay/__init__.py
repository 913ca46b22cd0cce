"""Memory and the shared debate over past bars, where only the rules speak and nobody reads a transcript.

It gives the policy what the services would, several times as fast: recall is made for days at a time, and a
memory is ranked only where that can change a verdict or earn it credit.
"""
