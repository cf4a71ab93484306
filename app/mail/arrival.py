from email.utils import mktime_tz, parsedate_tz
import re

def received_at(raw: bytes) -> float | None:
    for pattern in (rb"(?mi)^Received:[^;]*;\s*(.*)", rb"\AFrom \S+ +(.*)", rb"(?mi)^Date:(.*)"):
        found = re.search(pattern, raw[:8000])
        try:
            if found and (date := parsedate_tz(found[1].decode("latin-1"))):
                return float(mktime_tz(date))
        except (ValueError, OverflowError):
            pass
    return None
