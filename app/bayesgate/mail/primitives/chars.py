"""Names for the bytes that kernels write or compare, since they have no character literals."""

TAB, LF, FORM_FEED, SPACE, QUOTE, HASH, PERCENT, AMPERSAND = b'\t\n\f "#%&'
OPEN_PAREN, CLOSE_PAREN, DASH, DOT, SLASH, ZERO, COLON, SEMICOLON = b"()-./0:;"
LESS, EQUALS, GREATER, QUESTION, AT, OPEN_BRACKET, CLOSE_BRACKET, TILDE = b"<=>?@[]~"
# Set in a letter, this bit makes it lower case.
LOWER = 0x20
# The first byte that is not ASCII.
HIGH = 0x80
