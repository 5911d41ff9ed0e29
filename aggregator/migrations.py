"""The schema of the aggregator's database, as the steps that lead to it."""

_TABLES = """
CREATE TABLE state (id INTEGER PRIMARY KEY CHECK (id = 1), json TEXT NOT NULL);
CREATE TABLE rounds (number INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE releases (sequence INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE sites (name TEXT PRIMARY KEY, seen REAL NOT NULL, json TEXT NOT NULL);
"""


def _renamed(document: str, **new_names: str) -> str:
    """SQL for a JSON object with some of its keys renamed."""
    old = ", ".join(f"'$.{key}'" for key in new_names)
    moves = (f"'$.{new}', json_extract({document}, '$.{key}')" for key, new in new_names.items())
    return f"json_set(json_remove({document}, {old}), {', '.join(moves)})"


def _renamed_parts(key: str) -> str:
    """SQL for a round's object of each site's part, with the parts' keys renamed."""
    part = _renamed("value", standing="state", answer="reply")
    return f"json((SELECT json_group_object(key, {part}) FROM json_each(rounds.json, '$.{key}')))"


_KEYS_AS_IN_PYTHON = f"""
UPDATE state SET json = {_renamed("json", head="global_model", label_marks="learned_revisions")};
UPDATE rounds SET json = json_set(
    json, '$.updates', {_renamed_parts("updates")}, '$.ballots', {_renamed_parts("ballots")}
);
UPDATE rounds SET json =
    {_renamed("json", order="request", ballots="reports", set_aside="ignored_replies")};
"""

# The strategy's saved description would otherwise look like a change of strategy.
_NO_WEIGHING_BY_CLASS = """
UPDATE state SET json = replace(replace(json, ', by_class=True', ''), ', by_class=False', '');
"""

MIGRATIONS = [_TABLES, _KEYS_AS_IN_PYTHON, _NO_WEIGHING_BY_CLASS]
