"""Training and evaluation in words, for the terminal and the HTML page alike."""

from typing import Any, Final

from bayesgate.sources.items import LeftOut, Skipped

Report = dict[str, Any]

MISTAKES: Final = {"false_positives": "Good mail flagged", "false_negatives": "Spam missed"}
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
    return "; ".join([classes(counts), *set_aside])


def method_line(report: Report) -> str:
    tested = classes(report["tested"])
    if report["method"] == "version":
        return f"Version {report['model_version']} scored {tested}. Any that it had learned flatter it."
    scheme = f"Scheme {report['scheme']}"
    if report["method"] == "kfold":
        return f"{scheme}, in {report['folds']} stratified folds: scored {tested}, each by the other folds."
    if report["method"] == "online":
        return f"{scheme}, online: scored each of {tested}, and then learned it."
    line = f"{scheme}, by time: learned {classes(report['trained'])}, and scored the newest {tested}."
    if undated := report["input"]["undated"]:
        line += f" {undated:,} messages have no date, and fell on either side by chance."
    return line


def confusion_rows(report: Report) -> list[tuple[str, ...]]:
    """A header and two rows."""
    counts = {name: f"{count:,}" for name, count in report["confusion"].items()}
    return [
        (f"At threshold {report['threshold']:g}", "Called spam", "Called ham"),
        ("Spam", counts["true_positives"], counts["false_negatives"]),
        ("Ham", counts["false_positives"], counts["true_negatives"]),
    ]


def figure_rows(report: Report) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [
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
        f"Suggested threshold: {report['suggested_threshold']:g}, which flags "
        f"{there['false_positives']:,} ham and misses {there['false_negatives']:,} spam."
    )


def token_rows(mistakes: Report) -> list[tuple[str, ...]]:
    rows = [
        (printable(each["token"]), f"{each['messages']:,}", f"{each['weight']:+.2f}")
        for each in mistakes["tokens"]
    ]
    return [("Token", "Messages", "Weight"), *rows]


def worst_rows(mistakes: Report) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [("Message", "Tokens to blame", "P(spam)")]
    for each in mistakes["worst"]:
        tokens = ", ".join(piece["token"] for piece in each["evidence"])
        rows.append((printable(each["path"]), printable(tokens), f"{each['spam_probability']:.3f}"))
    return rows


def percent(share: float | None, decimals: int = 2) -> str:
    return "none flagged" if share is None else f"{share:.{decimals}%}"
