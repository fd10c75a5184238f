"""From a command line to finished runs. Internal: programs use the command and its config keys."""
