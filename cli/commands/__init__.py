"""One module for each command, with `configure(parser, command)` and `run(args) -> exit code`."""
