"""The `payonce` command: argument parsing and wiring, with every heavy import left until needed."""
