"""Claude Code: the command, and the Code tab of Claude Desktop."""
