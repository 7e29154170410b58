"""Git, the state and its migrations, the log, and the working files."""
