"""The main job on files."""
