"""SPF, DKIM and DMARC results, from Authentication-Results headers (RFC 8601).

Anyone can write such a header. If the site has named its own, only those are read. If it has not, all are
read, but only for failures, which nobody gains by forging.
"""

from typing import Final

from bayesgate.mail.origin.addresses import host_of, skip_quoted
from bayesgate.mail.origin.domains import domain_of, is_same
from bayesgate.mail.origin.headers import RESULTS, value_at
from bayesgate.mail.origin.lines import emit_lower, put_byte, put_lower, text
from bayesgate.mail.origin.workspace import Workspace
from bayesgate.mail.primitives import chars
from bayesgate.mail.primitives.scan import MISSING, find, key, look_up, table_of
from bayesgate.mail.primitives.span import Span, span_of
from bayesgate.mail.primitives.steps import step

FIELD, FROM_PASSES, FROM_FAILS = map(text, ("auth", "from=pass", "from=fail"))
UNKNOWN, PASSED, FAILED = range(3)
SPF, DKIM, DMARC = range(3)
METHODS: Final = table_of({"spf": SPF, "dkim": DKIM, "dmarc": DMARC})
# The method for which each property names the domain that was checked.
PROPERTIES: Final = table_of({"smtp.mailfrom": SPF, "header.d": DKIM, "header.i": DKIM, "header.from": DMARC})
PASS, FAIL, NONE, SOFT_FAIL = range(4)
OUTCOMES: Final = table_of(
    {"pass": PASS, "fail": FAIL, "hardfail": FAIL}
    | dict.fromkeys(["none", "neutral"], NONE)
    | dict.fromkeys(["softfail", "permerror", "policy"], SOFT_FAIL)
)
# What the results say of the domain in From, as bits.
VOUCHED, SPF_FAILED, DMARC_FAILED = 1, 2, 4
MAX_VALUE: Final = 8192


@step
def _next_word(value: Span, at: int, stop: int) -> tuple[Span, int]:
    """The next word, which ends at white space, a comment, `;` or `stop`, and where what follows it starts.

    Quoted text stays inside its word, since the sender chooses some of it.
    """
    start = end = MISSING
    while at < len(value):
        byte = value[at]
        if (byte <= chars.SPACE) | (byte == chars.OPEN_PAREN):
            at = skip_quoted(value, at) if byte == chars.OPEN_PAREN else at + 1
        elif (byte == chars.SEMICOLON) | (byte == stop) | (MISSING < end < at):
            break
        else:
            start = at if start == MISSING else start
            end = at = skip_quoted(value, at) if byte == chars.QUOTE else at + 1
    is_quoted = (value[start] == chars.QUOTE) & (value[end - 1] == chars.QUOTE)
    return value[start + is_quoted : end - is_quoted], at


@step
def _is_listed(name: Span, names: Span) -> bool:
    at = 0
    while at < len(names):
        end = find(names, at, chars.COMMA)
        if is_same(name, names[at:end]):
            return True
        at = end + 1
    return False


@step
def _read_results(space: Workspace, value: Span, is_own: bool, from_domain: Span) -> int:
    findings = at = 0
    method = outcome = MISSING
    starts_result = True
    while at < len(value):
        name, at = _next_word(value, at, chars.EQUALS)
        if value[at] == chars.EQUALS:
            word, at = _next_word(value, at + 1, chars.SEMICOLON)
            if starts_result:
                method, outcome = look_up(METHODS, key(name)), look_up(OUTCOMES, key(word))
                if not is_own and outcome != FAIL and outcome != SOFT_FAIL:
                    method = MISSING
                if method != MISSING and outcome != MISSING:
                    put_lower(space, name)
                    put_byte(space, chars.EQUALS)
                    emit_lower(space, span_of(FIELD), word)
                if method == DMARC and outcome == FAIL:
                    findings |= DMARC_FAILED
            elif method != MISSING and look_up(PROPERTIES, key(name)) == method:
                is_aligned = is_same(domain_of(space, host_of(word)), from_domain)
                findings |= VOUCHED * (is_aligned & (outcome == PASS))
                findings |= SPF_FAILED * (is_aligned & (outcome == FAIL) & (method == SPF))
        starts_result = value[at] == chars.SEMICOLON
        at += starts_result
    return findings


@step
def add_authentication(space: Workspace, data: Span, own_ids: Span, from_domain: Span) -> int:
    """Gives what the results say of From. `own_ids` has commas between its names."""
    findings = 0
    for index in range(space.header_count):
        if space.headers[index].kind == RESULTS:
            value = value_at(space, data, index)[:MAX_VALUE]
            is_own = _is_listed(_next_word(value, 0, chars.SEMICOLON)[0], own_ids)
            if is_own or len(own_ids) == 0:
                findings |= _read_results(space, value, is_own, from_domain)
    # Forwarding breaks SPF, so a good signature outweighs it.
    if findings & DMARC_FAILED or findings == SPF_FAILED:
        emit_lower(space, span_of(FIELD), span_of(FROM_FAILS))
        return FAILED
    if findings:
        emit_lower(space, span_of(FIELD), span_of(FROM_PASSES))
        return PASSED
    return UNKNOWN
