"""The figures of the two `go-signal` commands."""
