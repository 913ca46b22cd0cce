"""What an outside agent reads and sends, over REST, MCP or a webhook."""
