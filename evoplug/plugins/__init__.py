"""Hook specifications, plugin discovery and the registry of named components."""
