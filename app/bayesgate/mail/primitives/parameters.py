"""Read the `name=value` lists of MIME headers and HTML tags, with or without quotes and separators."""

from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import find, find_between, read_name, skip_space
from bayesgate.mail.primitives.span import Span
from bayesgate.mail.primitives.steps import inlined_step, step


@inlined_step
def read_value(data: Span, at: int, stop: int) -> tuple[Span, int]:
    """The value after the name that ends at `at`, and where it ends. A bare one ends at `stop` or a space."""
    at = skip_space(data, at)
    if data[at] != chars.EQUALS:
        return data[:0], at
    at = skip_space(data, at + 1)
    quote = data[at]
    if (quote == chars.QUOTE) | (quote == chars.APOSTROPHE):
        end = find(data, at + 1, quote)
        return data[at + 1 : end], end + 1
    end = at
    while (data[end] > chars.SPACE) & (data[end] != stop):
        end += 1
    return data[at:end], end


@step
def find_parameter(data: Span, wanted: int) -> tuple[int, int]:
    """Where the value of a MIME parameter starts and ends, without quotes or white space around it."""
    at = 0
    while at < len(data):
        name, end = read_name(data, at)
        value, after = read_value(data, end, chars.SEMICOLON)
        if name == wanted and len(value):
            is_quoted = data[after - 1] != value[len(value) - 1]
            start = after - is_quoted - len(value)
            end = start + len(value)
            while end > start and data[end - 1] <= chars.SPACE:
                end -= 1
            return find_between(data[:end], start, chars.SPACE + 1, 0xFF), end
        at = max(after, at + 1)
    return 0, 0
