"""Names for the bytes that the parsers look for, since kernels have no character literals."""

TAB, LF, FORM_FEED, CR, ESCAPE, SPACE = b"\t\n\f\r\x1b "
BANG, QUOTE, HASH, DOLLAR, PERCENT, AMPERSAND, APOSTROPHE = b"!\"#$%&'"
OPEN_PAREN, CLOSE_PAREN, STAR, PLUS, COMMA, DASH, DOT, SLASH = b"()*+,-./"
ZERO, NINE, COLON, SEMICOLON, LESS, EQUALS, GREATER, QUESTION, AT = b"09:;<=>?@"
UNDERSCORE, OPEN_BRACE, CLOSE_BRACE, TILDE = b"_{}~"
A, B, F, H, N, P, Q, S, T, W, X, Z = b"abfhnpqstwxz"
UPPER_W = ord("W")
# Set in a letter, this bit makes it lower case.
LOWER = 0x20
# The first byte that is not ASCII.
HIGH = 0x80
