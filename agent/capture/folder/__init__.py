"""A watched folder: its listing, the files that wait, submitting them and tidying up after."""
