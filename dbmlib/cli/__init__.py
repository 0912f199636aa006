"""The ``dbmlib`` command."""
