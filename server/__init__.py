"""MCP tools, prompts and transports: a thin shell over `rethread.api`."""
