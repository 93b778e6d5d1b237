"""The Python interface, on pandas or Spark frames."""
