"""The figures of a report. Each module yields `Plot`s, which `drawing` saves."""
