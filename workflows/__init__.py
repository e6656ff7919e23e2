"""One module for each thing that a user asks for. The panel, the command line and the Python API share them."""
