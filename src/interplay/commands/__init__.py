"""The command line: parse, call the library, write. Heavy imports wait inside each command."""
