"""The point-and-click app. Like the command line, it uses the public API alone."""
