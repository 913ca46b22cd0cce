"""Walk-forward evaluation, with ablations and honest statistics."""
