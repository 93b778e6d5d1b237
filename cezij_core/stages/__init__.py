"""One file per stage: read, compute, write, track."""
