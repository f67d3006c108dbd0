"""What runs a script in place of the command `python`."""
