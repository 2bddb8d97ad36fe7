"""The report sections of the two `go-signal` commands."""
