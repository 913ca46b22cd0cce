"""Sweeps over parameters and settings, which choose on earlier bars and are judged on later ones."""
