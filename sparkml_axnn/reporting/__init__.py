"""Jobs that write tables and plots for people to read."""
