"""What the tests of several pages do and look at."""

from tests.support.station import stored

MARKUP = '<img src=x onerror="document.title=1">'


THREE_CALLS = [("spur", 100, 100), ("short", 300, 200), ("spur", 400, 60)]


UNKNOWN = [("unknown", 100, 100)]


def queued(running, serial, calls=THREE_CALLS, priority=1):
    return stored(running.station.store, "fail", calls, serial=serial, priority=priority).id


def label_of(running, board_id):
    return running.get(f"/api/boards/{board_id}")["labels"][0]


def boxes_of(running, board_id, kind="boxes"):
    return [(box["label"], box["xyxy"]) for box in label_of(running, board_id)[kind]]


def names_on(running, board):
    labels = running.get(f"/api/boards/{board}")["labels"]
    return labels and [box["label"] for box in labels[0]["boxes"]]


def on_screen(page, x, y):
    """Where the browser drew an image pixel: measured on the image, not by the page's own maths."""
    drawn = page.locator("#view image").bounding_box()
    return drawn["x"] + x * drawn["width"] / 480, drawn["y"] + y * drawn["height"] / 360


def drag(page, start, end):
    page.mouse.move(*on_screen(page, *start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, *end), steps=3)
    page.mouse.up()


def type_name(page, text):
    page.locator("#naming input").press_sequentially(text, delay=60)
