"""Tables to runs: choosing columns, ordering rows, averaging and naming."""
