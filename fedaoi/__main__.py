"""`python -m fedaoi`."""

from fedaoi.cli import main

main()
