"""Language models and embedders, and all that keeps them from harming the bot."""
