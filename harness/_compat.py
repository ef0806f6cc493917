"""Every private name of another library that the harness uses."""
