"""The slow side of the policy: the base holding, from the trend rule and a network that adjusts it."""
