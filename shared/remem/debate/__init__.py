"""The characters, the protocol of their debates, and their track records."""
