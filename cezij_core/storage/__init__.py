"""The files of an output folder and of the inputs, on any file system."""
