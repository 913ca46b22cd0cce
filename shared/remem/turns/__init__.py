"""The strategy `model`: what one language model is asked in a turn, and what is made of its reply."""
