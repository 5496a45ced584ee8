"""The path from a call to one cached XLA kernel."""
