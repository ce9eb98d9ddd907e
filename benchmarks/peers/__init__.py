"""Other ways to serve a late-delivery model, for latecall to be measured against.

Each runs in an environment of its own, from a folder that holds the files written by `train`.
"""
