"""Add the text of a body to a reading: its words to a field, and its URLs to the links."""

from bayesgate.mail.fields.links import add_link
from bayesgate.mail.fields.writing import add_gap, append
from bayesgate.mail.primitives import chars, inlined_step, merged_step, step
from bayesgate.mail.primitives.span import Span, copy, find, has, skip, skip_back, span_of
from bayesgate.mail.workspace import HIDDEN_END, LINKS, MAX_END, MORE_LINKS, TEXT, TEXT_END, Field, Workspace


@inlined_step
def _next_url(text: Span) -> int:
    """Where the first http://, https:// or www. starts."""
    at = find(text, 0, "[:w][./]")
    while at < len(text):
        scheme = at - 4 - has(text, at - 1, "s")
        if has(text, at, "://[!-\xff]") and has(text, scheme, "http"):
            return scheme
        if has(text, at - 3, "[^a-z@]www.[a-z0-9]"):
            return at - 2
        at = find(text, at + 1, "[:w][./]")
    return len(text)


@merged_step
def _add_words(space: Workspace, field: Field, text: Span, is_seen: bool) -> Span:
    """Gives the text for which there was no room."""
    while len(text) and field.used < field.limit:
        start = _next_url(text)
        at = append(field, text[:start], chars.LF)
        if at < start or start == len(text):
            return text[at:]
        # A URL runs to the first byte that it cannot hold, less the punctuation of the sentence around it.
        end = skip_back(text, find(text, start, "[^!#-;=?-~]"), "[].,;:!?')]")
        if is_seen:
            add_link(space, MORE_LINKS if space.fields[TEXT].in_supplement else LINKS, text[start:end])
        add_gap(field, chars.SPACE)
        text = text[end:]
    return text


@step
def set_supplement(field: Field, is_supplement: bool) -> None:
    """Start or end a stretch that is no part of the identity."""
    if field.in_supplement != is_supplement and not field.is_full:
        data = span_of(field.data)
        field.used -= has(data, field.used - 1, "[ \n]")
        data[field.used] = chars.FORM_FEED
        field.used += 1
        field.in_supplement = is_supplement


@step
def ending(field: Field) -> Span:
    """The last MAX_END bytes, from the start of a character."""
    data = span_of(field.data)[: field.used]
    return data[skip(data, field.used - MAX_END, "[\x80-\xbf]") :]


@merged_step
def add_text(space: Workspace, which: int, text: Span) -> None:
    """Add to TEXT or HIDDEN. The end of what does not fit is kept, lest padding push spam out."""
    field = space.fields[which]
    for is_end in range(2):
        if not field.is_full:
            text = _add_words(space, field, text, which == TEXT)
        if is_end or not (field.is_full or field.used >= field.limit):
            return
        set_supplement(field, True)
        field.is_full = True
        field, text = space.fields[TEXT_END if which == TEXT else HIDDEN_END], text[len(text) - 2 * MAX_END :]
        if field.used > 2 * MAX_END:
            field.used = copy(span_of(field.data), ending(field))
        add_gap(field, chars.LF)
