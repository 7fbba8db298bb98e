"""The tables of a report: what they hold, and how each format spells them. None loads matplotlib."""
