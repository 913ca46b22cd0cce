"""The memory service: its store, and the Qdrant indexes."""
