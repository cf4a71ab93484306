"""Training and evaluation in words, for the terminal and the HTML page alike."""

from typing import Any, Final

from bayesgate.sources.items import LeftOut, Skipped

Report = dict[str, Any]
Rows = list[tuple[str, ...]]  # the first is the header

MISTAKES: Final = {"false_positives": "Good mail flagged", "false_negatives": "Spam missed"}
_LONGEST_NAME: Final = 90
_MOST_FOLDERS: Final = 50
_SET_ASIDE: Final = {
    "repeats": "repeats dropped",
    "both_labels": "left out for having both labels",
    "left_out": "left out as not fitting their label",
    "unreadable": "unreadable",
}


def printable(text: str) -> str:
    """Line ends, escapes, direction marks and undecodable bytes are spelled out, so they cannot act."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def skip_line(skipped: Skipped) -> str:
    verb = "Left out" if isinstance(skipped, LeftOut) else "Cannot read"
    return printable(f"{verb} {skipped.name}: {skipped.reason}")


def classes(counts: dict[str, int]) -> str:
    return f"{counts['spam']:,} spam and {counts['ham']:,} ham"


def input_line(counts: dict[str, int]) -> str:
    set_aside = [f"{counts[key]:,} {words}" for key, words in _SET_ASIDE.items() if counts[key]]
    sent = f", of which {counts['sent']:,} were sent, not received" if counts["sent"] else ""
    return "; ".join([classes(counts) + sent, *set_aside])


def folders_line(label: str, counts: dict[str, int]) -> str:
    """No list of names knows every Trash folder, so the operator has to see what was taken."""
    named = [f"{name} ({count:,})" for name, count in counts.items()]
    if len(named) > _MOST_FOLDERS:
        named[_MOST_FOLDERS:] = [f"and {len(named) - _MOST_FOLDERS:,} more, which --json lists"]
    return printable(f"Folders read as {label}: {', '.join(named)}.")


def method_line(report: Report) -> str:
    tested = classes(report["tested"])
    if report["method"] == "version":
        line, known = f"Version {report['model_version']} scored {tested}.", report["already_learned"]
        # The record of what was trained on wrongly claims one message in a hundred.
        if known > 0.03 * sum(report["tested"].values()) + 2:
            return f"{line} It has learned about {known:,} of them, so these figures flatter it."
        return f"{line} Any that it had learned flatter it."
    scheme = f"Scheme {report['scheme']}"
    if report["method"] == "kfold":
        return f"{scheme}, in {report['folds']} stratified folds: scored {tested}, each by the other folds."
    if report["method"] == "online":
        return f"{scheme}, online: scored each of {tested}, and then learned it."
    learned, undated = f"learned {classes(report['trained'])}", report["input"]["undated"]
    if report["ordered_by"] == "index":
        return f"{scheme}, in the order of the index's lines: {learned}, and scored the last {tested}."
    if not report["date_range"]:
        return f"{scheme}, split at random, since no message has a date: {learned}, and scored {tested}."
    by_chance = f" {undated:,} messages have no date, and fell on either side by chance." if undated else ""
    return f"{scheme}, by time: {learned}, and scored the newest {tested}.{by_chance}"


def threshold_line(report: Report) -> str:
    line = f"Threshold {report['threshold']:.10g}, which rests on {report['threshold_rests_on']}."
    if report.get("threshold_moved"):
        return f"{line} That is the last one: each message met the threshold of the model that scored it."
    return line


def threshold_rows(report: Report) -> Rows:
    def cell(mistakes: int, label: str) -> str:
        return f"{mistakes:,} ({percent(mistakes / report['tested'][label])})"

    rows: Rows = [("Fixed threshold", *MISTAKES.values())]
    for row in report["at_fixed_thresholds"]:
        flagged, missed = cell(row["false_positives"], "ham"), cell(row["false_negatives"], "spam")
        rows.append((f"{row['threshold']:g}", flagged, missed))
    return rows


def confusion_rows(report: Report) -> Rows:
    counts = {name: f"{count:,}" for name, count in report["confusion"].items()}
    return [
        (f"At threshold {report['threshold']:.10g}", "Called spam", "Called ham"),
        ("Spam", counts["true_positives"], counts["false_negatives"]),
        ("Ham", counts["false_positives"], counts["true_negatives"]),
    ]


def figure_rows(report: Report) -> Rows:
    rows: Rows = [
        ("Figure", "Value"),
        ("Accuracy", percent(report["accuracy"])),
        ("Precision", percent(report["precision"])),
        ("Recall", percent(report["recall"])),
        ("F1", percent(report["f1"])),
        ("1 - AUC", percent(report["one_minus_auc"], 3)),
    ]
    for rate, missed in report["spam_missed_at_false_positive_rate"].items():
        rough = " (too little ham to tell)" if float(rate) * report["tested"]["ham"] < 1 else ""
        rows.append((f"Spam missed at {float(rate) * 100:g}% false positives{rough}", percent(missed)))
    return [*rows, ("Calibration error", f"{report['calibration_error']:.3f}")]


def suggestion_line(report: Report) -> str:
    there = report["confusion_at_suggested_threshold"]
    return (
        f"Suggested threshold, should you fix one: {report['suggested_threshold']:g}, which flags "
        f"{there['false_positives']:,} ham and misses {there['false_negatives']:,} spam. "
        "It is fitted to this very mail, so it will do worse on mail to come."
    )


def token_rows(mistakes: Report) -> Rows:
    rows: Rows = [("Token", "Messages", "Weight")]
    for each in mistakes["tokens"]:
        rows.append((printable(each["token"]), f"{each['messages']:,}", f"{each['weight']:+.2f}"))
    return rows


def worst_rows(mistakes: Report) -> Rows:
    rows: Rows = [("Message", "Tokens to blame", "P(spam)")]
    for each in mistakes["worst"]:
        tokens = ", ".join(piece["token"] for piece in each["evidence"])
        names = (_shortened(each["subject"]), _shortened(each["sender"]), each["path"])
        message = "\n".join(printable(name) for name in names if name)
        rows.append((message, printable(tokens), f"{each['spam_probability']:.4f}"))
    return rows


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def percent(share: float | None, decimals: int = 2) -> str:
    return "none flagged" if share is None else f"{share:.{decimals}%}"
