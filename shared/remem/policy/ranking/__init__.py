"""The network's head for the forecast trial: which coins will beat the others."""
