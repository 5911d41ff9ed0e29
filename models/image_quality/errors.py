"""The error for a picture that could hide a defect."""

from boards.errors import DataError


class UnfitPicture(DataError):
    """The picture is not fit to judge a board by. The message names the cause."""
