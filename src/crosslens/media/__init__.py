"""Exact frames from videos and image folders, decoded once and cached. `store` is the door.

Nothing is imported here, since every decoding worker would pay for it.
"""
