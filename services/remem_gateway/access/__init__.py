"""Who may read and who may steer."""
