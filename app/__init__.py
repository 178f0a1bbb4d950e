"""The HTTP server, batch jobs and the command line."""
