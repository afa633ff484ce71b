"""The point-and-click app. It builds the same requests and shows the same records as the command line."""
