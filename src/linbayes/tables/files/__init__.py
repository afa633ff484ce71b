"""From a name, a folder, a pattern or an address to files, and the format of each."""
