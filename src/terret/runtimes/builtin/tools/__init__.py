"""The six tools. `toolbox` is the way in."""
