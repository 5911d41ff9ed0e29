"""Finding lost frames from the gaps in a camera's frame ids."""

_LAST_SHORT_ID = 65535
"""GigE Vision 1 counts from 1 to this, and then begins again."""
_MOST_MISSING = 100
"""A wider gap more likely comes from a counter that was reset than from so many boards."""


def missing_frames(last_id: int | None, frame_id: int | None) -> list[str]:
    """A fault for each frame between these two ids, and none if either id is not known."""
    if last_id is None or frame_id is None:
        return []
    count = (frame_id - last_id - 1) % _LAST_SHORT_ID
    if count > _MOST_MISSING:
        return [f"frame {frame_id} came after frame {last_id}, so boards may have gone by"]
    return ["a triggered frame never came"] * count


def latest_id(last_id: int | None, frame_id: int | None) -> int | None:
    """The id to count on from. A frame that came without its id is taken to be the next one."""
    return frame_id or (last_id and last_id + 1)
