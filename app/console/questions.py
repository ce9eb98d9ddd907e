"""What the command line settles with an option, the console asks on the page."""

import re

SENTENCE_END = re.compile(r"(?<=[.?!]) +")
# A quoted cell may start with two hyphens too, and is no option.
_FOR_THE_SHELL = re.compile(r"(?:^|[ (`])--[a-z]|`latecall |: latecall ")


def without_options(message: str) -> str:
    """A service's message, without the sentences that name a command or one of its options."""
    sentences = SENTENCE_END.split(message)
    return " ".join(sentence for sentence in sentences if not _FOR_THE_SHELL.search(sentence))
