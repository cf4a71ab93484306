"""SPF, DKIM and DMARC results, from Authentication-Results headers (RFC 8601).

Anyone can write such a header, so a pass proves From only under an id that the site has named. Nobody
gains by forging a failure, so that also counts with no id, as Microsoft 365 writes it, and under any id if
the site has named none. A sender's headers stand below the site's: a pass never outweighs a failure above
it, and each method is taken from the highest header that has it.
"""

from typing import Final

from bayesgate.mail.mime.header_names import LIST, RESULTS, SIGNATURE
from bayesgate.mail.origin.addresses import domain_of, host_of, is_same, skip_quoted
from bayesgate.mail.origin.evidence import emit, put, put_byte
from bayesgate.mail.primitives import chars, merged_step, step
from bayesgate.mail.primitives.scan import MISSING, key, look_up, table_of
from bayesgate.mail.primitives.span import BLANK, HIGH_BYTE, Span, find, has, skip, span_of
from bayesgate.mail.workspace import MAX_REPEATS, Workspace

SPF, DKIM, DMARC, ARC = 1, 2, 4, 8
OTHER_FROM: Final = 16  # DMARC's result is about another domain than the one that we read in From
METHODS: Final = table_of({"spf": SPF, "dkim": DKIM, "dmarc": DMARC, "arc": ARC})
# The method for which each property names the domain that was checked.
PROPERTIES: Final = table_of({"smtp.mailfrom": SPF, "header.d": DKIM, "header.i": DKIM, "header.from": DMARC})
PASS, FAIL, NONE, SOFT_FAIL = range(4)
OUTCOMES: Final = table_of(
    {"pass": PASS, "fail hardfail": FAIL, "none neutral": NONE, "softfail permerror policy": SOFT_FAIL}
)
MAX_VALUE: Final = 8192


@step
def _next_word(value: Span, at: int, stop: int) -> tuple[Span, int]:
    """The next word, which ends at white space, a comment, `;` or `stop`, and where what follows it starts.

    The sender chooses some quoted text, so it stays inside its word. Servers also put it in comments, with
    its brackets unescaped.
    """
    start = end = MISSING
    while at < len(value):
        byte = value[at]
        if (byte <= chars.SPACE) | (byte == chars.OPEN_PAREN):
            at = skip_quoted(value, at, True) if byte == chars.OPEN_PAREN else at + 1
        elif (byte == chars.SEMICOLON) | (byte == stop) | (MISSING < end < at):
            break
        else:
            start = at if start == MISSING else start
            end = at = skip_quoted(value, at, True) if byte == chars.QUOTE else at + 1
    is_quoted = has(value, start, '"') & has(value, end - 1, '"')
    return value[start + is_quoted : end - is_quoted], at


@step
def _is_listed(name: Span, names: Span) -> bool:
    """`names` has commas or spaces between them."""
    at = 0
    while at < len(names):
        end = find(names, at, "[\0- ,]")
        if is_same(name, names[at:end]):
            return True
        at = end + 1
    return False


@step
def _read_result(space: Workspace, value: Span, from_domain: Span) -> tuple[int, int, bool, int]:
    """The method and outcome at the start of `value`, whether they are about From, and their end."""
    name, at = _next_word(value, 0, chars.EQUALS)
    word, at = _next_word(value, at + has(value, at, "="), chars.SEMICOLON)
    method, outcome = look_up(METHODS, key(name)), look_up(OUTCOMES, key(word))
    put(space, name)
    put_byte(space, chars.EQUALS)
    put(space, word)
    is_about_from, is_named = method >= DMARC, False
    # A checker may spell such a domain in punycode, or have chosen one of several senders.
    is_doubtful = len(from_domain) == 0 or find(from_domain, 0, HIGH_BYTE) < len(from_domain)
    while at < len(value) and not has(value, at, ";"):
        name, at = _next_word(value, at, chars.EQUALS)
        if has(value, at, "="):
            word, at = _next_word(value, at + 1, chars.SEMICOLON)
            # After a signature's domain, checkers copy words that its signer chose.
            if look_up(PROPERTIES, key(name)) == method and not (is_named and method == DKIM):
                domain = domain_of(space, host_of(word))
                is_about_from, is_named = is_same(domain, from_domain), True
                is_about_from |= (method == DMARC) & (outcome == FAIL) & (is_doubtful | (len(domain) == 0))
    return method if outcome != MISSING else MISSING, outcome, is_about_from, at


@merged_step
def _read_header(space: Workspace, value: Span, at: int, vouching: int, domain: Span) -> tuple[int, int, int]:
    """The methods that it has, that pass for From, and that fail. Only passes of `vouching` give tokens.

    A failure counts after any semicolon, so that no comment that the sender left open can hide it.
    """
    present = passed = failed = 0
    next_result = at
    while at < len(value):
        end = find(value, at, ";")
        is_plain = at == next_result
        result = value[at : len(value) if is_plain else end]
        method, outcome, is_about_from, size = _read_result(space, result, domain)
        if is_plain:
            next_result = at + size + 1
        is_failure = (outcome == FAIL) | (outcome == SOFT_FAIL)
        if method != MISSING and (is_plain or is_failure):
            present |= method | OTHER_FROM * (is_plain & (method == DMARC) & (not is_about_from))
            passed |= method * (is_about_from & (outcome == PASS))
            failed |= method * (is_about_from & (outcome == FAIL))
            if method != ARC and (is_failure or method & vouching):
                emit(space, span_of("auth"), value[:0])
        space.value_size = 0
        at = end + 1
    return present, passed, failed


@step
def _may_forge_results(space: Workspace, data: Span) -> bool:
    """OpenDKIM decodes a signature's `=3B` into its header, where that semicolon begins another result."""
    may = space.outer.counts[SIGNATURE] == MAX_REPEATS  # further ones are not seen
    for index in range(space.outer.count):
        found = space.outer.headers[index]
        value = data[found.start : found.end * (found.kind == SIGNATURE)]
        at = 0
        while at < len(value):
            end = find(value, at, ";")
            if has(value, skip(value, at, BLANK), r"i[^\w-]"):
                for each in range(find(value, at, "=") + 1, end):
                    digit = skip(value, each + 1, BLANK) if has(value, each, "=") else end
                    may |= has(value, digit, "3") & has(value, skip(value, digit + 1, BLANK), "b")
            at = end + 1
    return bool(may)


@step
def add_authentication(space: Workspace, data: Span, own_ids: Span, domain: Span, is_plain: bool) -> Span:
    """Gives what the results say of From's domain: `pass`, `fail`, `disputed` or nothing."""
    above = passed = 0
    is_trusted = not _may_forge_results(space, data)  # or else a pass excuses a failure, but proves nothing
    is_proven = is_forged = is_disputed = False
    for index in range(space.outer.count):
        found = space.outer.headers[index]
        if found.kind != RESULTS:
            continue
        value = data[found.start : found.end][:MAX_VALUE]
        name, at = _next_word(value, 0, chars.EQUALS)
        has_id = not has(value, at, "=")
        # OpenDMARC may write host/QUEUEID.
        is_own = has_id and _is_listed(name[: find(name, 0, "/")], own_ids)
        if has_id and len(own_ids) and not is_own:
            continue
        at = (find(value, at, ";") + 1) * has_id
        present, passes, failures = _read_header(space, value, at, ~above * (is_own & is_trusted), domain)
        passed |= passes & ~above * (is_own or len(own_ids) == 0)
        # An odd From may be read in two ways, and so escape the policy of the domain that we take it for.
        if is_own and not is_plain and len(domain) and not (above & DMARC and is_trusted):
            is_disputed |= present & OTHER_FROM != 0
        is_disputed |= failures & SPF != 0 and not is_trusted
        above |= present * (is_own or len(own_ids) == 0)
        # Forwarding breaks SPF, so any pass for From outweighs it.
        if (failures & DMARC or (failures & SPF and not passed & ~ARC)) and (is_own or not is_proven):
            is_disputed = True
            # A list that changes a post breaks DMARC, and seals it. Anyone can seal, so that is no proof.
            is_forged |= not (passed & ARC and space.outer.counts[LIST])
        is_proven = is_trusted and not is_disputed and len(own_ids) > 0 and passed & ~ARC != 0
    if not (is_disputed | is_proven):
        return data[:0]
    result = span_of("fail") if is_forged else span_of("pass") if is_proven else span_of("disputed")
    put(space, span_of("from="))
    emit(space, span_of("auth"), result)
    return result
