"""A station's config file for `fedaoi backup` and `fedaoi restore`."""

from rig.deployment import to_toml


def config_in(folder, name="line-1"):
    folder.mkdir(exist_ok=True)
    (folder / "agent.toml").write_text(to_toml({"name": name, "state_dir": "state"}))
    return folder / "agent.toml"
