"""The emulated device: its memory, the code objects loaded into that, and the launches that run on it."""
