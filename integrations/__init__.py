"""gpudoctor inside other tools: the pytest plugin and the MCP server. Both run jobs through `api`."""
