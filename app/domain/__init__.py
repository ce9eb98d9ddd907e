"""The business's rules, in its own words: pure, with no I/O."""
