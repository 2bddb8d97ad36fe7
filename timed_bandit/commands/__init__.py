"""One file per command, each with `add_arguments(parser)` and `run(args)`.

A command imports its libraries inside `run`, so that `--help` and a refusal are instant.
"""
