"""The messages that services publish and the calls that they answer."""
