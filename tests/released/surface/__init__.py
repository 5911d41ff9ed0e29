"""What a release offers to its users, one module for each kind of thing.

`describe` is run at the release's commit, and its result is kept. `broken` takes that result
and lists whatever today's code no longer offers. Additions are never listed.
"""

import json


def pinned(release, part):
    return json.loads((release / f"{part}.json").read_text())
