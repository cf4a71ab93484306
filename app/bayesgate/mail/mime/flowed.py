"""Join the lines of `format=flowed; delsp=yes` text (RFC 3676), which may be broken inside a word."""

from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import line_end, skip_line_end
from bayesgate.mail.primitives.span import Span, copy
from bayesgate.mail.primitives.steps import step


@step
def join_flowed_lines(text: Span) -> int:
    """Works in place, and gives the new size. A line that ends in a space goes on in the next."""
    at = used = 0
    while at < len(text):
        end = line_end(text, at)
        after = skip_line_end(text, end)
        starts_signature = (end - at == 3) & (text[at] == chars.DASH) & (text[at + 1] == chars.DASH)
        if end > at and text[end - 1] == chars.SPACE and not starts_signature:
            end -= 1
            while text[after] == chars.GREATER:  # the quote marks of the next line
                after += 1
            after += text[after] == chars.SPACE
        else:
            end = after
        used += copy(text[used:], text[at:end])
        at = after
    return used
