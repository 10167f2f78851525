"""The `xaikit` command. Heavy libraries load only when a command runs."""
