"""Everything that an operator can ask for, each with its arguments, its route and its command.

The keeper runs the function that is marked with `performs`. Nothing heavy is imported here, so that a shell
command starts quickly.
"""

import typing
from collections.abc import Callable, Container
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Final, Literal, Self, TypeVar

from bayesgate.labels import Effect, Label
from bayesgate.names import MAX_NAME_LENGTH
from bayesgate.scoring.verdict import Action, Explain

if TYPE_CHECKING:
    from pydantic import BaseModel

Answer = dict[str, Any]

LIVE: Final = "live"  # in place of a version: the live model, reports included
REQUIRED: Final = ...
OPERATIONS: Final[list[type["Operation"]]] = []


class About:
    """An argument's help text, and its limits and examples as `pydantic.Field` names them."""

    def __init__(self, description: str | None = None, *, positional: bool = False, **limits: Any) -> None:
        self.description, self.limits = description, limits
        self.is_positional = positional  # in a command, as every required argument is


@typing.dataclass_transform(kw_only_default=True)
class Operation:
    """Its annotated attributes are its arguments. Only those that were given are set on an instance."""

    is_change: ClassVar[bool] = False
    route = command = ""
    actor = ""  # who asks, for the history

    def __init_subclass__(cls, route: str = "", command: str = "") -> None:
        cls.route, cls.command = route, command
        OPERATIONS.append(cls)

    def __init__(self, **given: Any) -> None:
        vars(self).update(given)

    @classmethod
    def arguments(cls) -> dict[str, tuple[Any, Any, About]]:
        """The type, the default and the help of each."""
        found = {}
        for name, hint in typing.get_type_hints(cls, include_extras=True).items():
            kind, about = typing.get_args(hint) if typing.get_origin(hint) is Annotated else (hint, About())
            if typing.get_origin(kind) is not ClassVar:
                found[name] = kind, getattr(cls, name, REQUIRED), about
        return found

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "actor"}

    def by(self, actor: str) -> Self:
        self.actor = actor
        return self


def schema_of(kind: type[Operation], without: Container[str] = ()) -> type["BaseModel"]:
    """What checks its arguments. An unknown one is refused: a mistyped `dry_run` must not run for real."""
    from pydantic import ConfigDict, Field, create_model

    fields: dict[str, Any] = {
        name: (hint, Field(default, description=about.description, **about.limits))
        for name, (hint, default, about) in kind.arguments().items()
        if name not in without
    }
    # An example must work on any store.
    example = {name: field.examples[0] for name, (_, field) in fields.items() if field.examples}
    config = ConfigDict(extra="forbid", json_schema_extra={"examples": [example] if example else []})
    return create_model(kind.__name__, __config__=config, **fields)


Asked = TypeVar("Asked", bound=Operation)
Performer = Callable[[Any, Asked], Answer]  # takes the keeper first
PERFORMERS: Final[dict[type[Operation], Performer[Any]]] = {}


def performs(*kinds: type[Asked]) -> Callable[[Performer[Asked]], Performer[Asked]]:
    """Marks the function that does an operation. `runtime/performing.py` must import its module."""
    return lambda function: PERFORMERS.update(dict.fromkeys(kinds, function)) or function


_COLUMN: Final[dict[str, Any]] = {"ge": 0, "lt": 2**63}  # what a database column holds
_NAME: Final[dict[str, Any]] = {"max_length": MAX_NAME_LENGTH, "examples": ["ann@example.com"]}

Id = Annotated[int, About(**_COLUMN)]
Limit = Annotated[int, About("At most this many.", ge=1, le=1_000_000)]
Time = Annotated[datetime | None, About("ISO 8601 or Unix seconds; UTC unless it says.")]
VersionId = Annotated[str, About(examples=["v1"])]
ReportStatus = Literal[
    "learned", "duplicate", "relabelled", "held", "accepted", "forgotten", "revoked", "dropped"
]


class _Change(Operation):
    is_change = True


class Previewable(_Change):
    dry_run: Annotated[bool, About("Say what would happen, and change nothing.", examples=[True])] = False


class _Page(Operation):
    limit: Limit = 100
    before: Annotated[int | None, About("The next_before of the page above.", **_COLUMN)] = None


# The site's state, prior and policy. The policy's ranges are in `settings.py`.


class ShowStatus(Operation, command="models status"):
    """The live model, its threshold, and whether it acts on mail."""


class ShowStats(Operation, route="GET /admin/stats", command="models stats"):
    """Flag and correction rates for each version, in all and by the hour."""

    hours: Annotated[int, About("How far back to look.", ge=1, le=24 * 400)] = 24 * 7


class ListHistory(_Page, route="GET /admin/history", command="models history"):
    """Who changed what, and when, newest first."""


class ShowPrior(Operation):
    """The prior in use, and the trained one."""


class SetPrior(Previewable, route="PUT /prior", command="models prior"):
    """Set the share of spam that is expected."""

    spam_prior: Annotated[float, About("Above 0 and below 1.", examples=[0.4])]


class ResetPrior(Previewable, route="DELETE /prior"):
    """Return to the trained share of spam."""


class ShowPolicy(Operation):
    """The policy, as settings and changes make it."""


class PatchPolicy(Previewable, route="PATCH /admin/policy", command="models policy"):
    """Change the policy. What is not given stays as it is."""

    threshold: Annotated[float | None, About("A fixed one, in place of the budget.", examples=[0.8])] = None
    false_positive_budget: Annotated[
        float | None, About("The share of good mail that may be flagged: 0.001 is one in a thousand.")
    ] = None
    block_threshold: Annotated[
        float | Literal["auto"] | None, About("Reject mail from this probability on, or `auto`.")
    ] = None
    decay: Annotated[float | None, About("What each report multiplies older counts by.")] = None
    shadow: Annotated[bool | None, About("Score mail, but act on none.")] = None
    learning: Annotated[bool | None, About("Learn reports, or hold them all.")] = None
    self_learning: Annotated[bool | None, About("Learn from a sample of the deliveries.")] = None


class Decay(Previewable, route="POST /admin/decay", command="models decay"):
    """Age all counts once."""

    factor: Annotated[float, About("Above 0, and at most 1.", examples=[0.9])]


# Versions


class ListVersions(Operation, route="GET /admin/models", command="models list"):
    """All versions, with their parents."""


class ShowVersion(Operation, route="GET /admin/models/{version}", command="models show"):
    """A version's provenance, settings and strongest tokens."""

    version: VersionId
    top: Limit = 20


class CompareVersions(
    Operation, route="GET /admin/models/{version}/compare/{other}", command="models compare"
):
    """The tokens that moved most from one version to another. Either may be `live`."""

    version: VersionId
    other: Annotated[str, About(positional=True, examples=[LIVE])] = LIVE
    top: Limit = 20


class SaveVersion(_Change, route="POST /admin/models", command="models save"):
    """Save the live model. If nothing was learned since the last save, that version is given again."""

    request_id: Annotated[
        str | None, About("A retry with the same id never makes a second version.", pattern=r"^[!-~]{1,128}$")
    ] = None


class DeleteVersion(_Change, route="DELETE /admin/models/{version}", command="models delete"):
    """Delete a version for good."""

    version: VersionId


KeepFeedback = Annotated[bool, About("Replay the reports that the target lacks.")]


class TryVersion(Operation, route="GET /admin/models/{version}/trial", command="models trial"):
    """Run a version, as it would be once activated, beside the live model on recent mail and reports."""

    version: VersionId
    keep_feedback: KeepFeedback = False


class Switch(Previewable):
    keep_feedback: KeepFeedback = False
    keep_enforcing: Annotated[bool, About("Refuse if filtering would stop.")] = False
    expected_switch: Annotated[int | None, About("Only if this is still the last_switch.", **_COLUMN)] = None


class Activate(Switch, route="POST /admin/models/{version}/activate", command="models activate"):
    """Make a version live. It is refused if it fails its trial."""

    version: VersionId
    force: Annotated[bool, About("Even if it fails its trial.")] = False


class RollBack(Switch, route="POST /admin/rollback", command="models rollback"):
    """Return to the state before the last switch or save."""

    expected_target: Annotated[str | None, About("Only if it lands on this version.")] = None


# Reports


class WhichReports(Operation):
    reporter: Annotated[
        str | None, About("Only this reporter's; empty for those that name none.", **_NAME)
    ] = None
    since: Time = None
    until: Time = None
    id: Annotated[int | None, About("Only this report.", **_COLUMN)] = None
    status: Annotated[ReportStatus | None, About("Only those with this status.")] = None


class ListReports(WhichReports, _Page, route="GET /admin/feedback", command="feedback list"):
    """Reports, newest first, without their text."""


class ListReporters(WhichReports, route="GET /admin/reporters", command="feedback reporters"):
    """Who reported how much, and who junks far more than the others."""

    order: Annotated[Literal["reports", "spam"], About("Who comes first: the most of these.")] = "reports"
    limit: Limit = 100


class Revoke(WhichReports, Previewable, route="POST /admin/feedback/revoke", command="feedback revoke"):
    """Undo reports, as if they had never been made."""


class Reinstate(
    WhichReports, Previewable, route="POST /admin/feedback/reinstate", command="feedback reinstate"
):
    """Bring revoked reports back, as if they had never been revoked."""

    revoke: Annotated[int | None, About("Only what the revoke of this revision took.", **_COLUMN)] = None


class Accept(WhichReports, Previewable, route="POST /admin/feedback/accept", command="feedback accept"):
    """Learn held reports."""


class Forget(_Change, route="DELETE /feedback/{id}", command="feedback forget"):
    """Undo one report."""

    id: Id


class Erase(Previewable, route="POST /admin/erase", command="erase"):
    """Remove all that the store holds about one person. It cannot be undone."""

    address: Annotated[str, About("Their address, or their login.", min_length=1, **_NAME)]


class ReportMail(_Change):
    """Report messages as the admin. Each gets a receipt or an `error`."""

    messages: list[bytes]
    label: Label
    reporter: str | None = None


class ScoreMail(Operation):
    """Score messages that are not deliveries."""

    messages: list[bytes]
    threshold: float | None = None
    explain: Explain = None


# Deliveries


class ListDeliveries(_Page, route="GET /admin/deliveries", command="deliveries"):
    """Look mail up in the delivery log, newest first, each with its verdict and the reports on it."""

    recipient: Annotated[str | None, About("An address, a login or a domain.")] = None
    sender: Annotated[str | None, About("An address, a domain or a name, in From or the envelope.")] = None
    user: Annotated[str | None, About("The login that sent it, for outgoing mail.")] = None
    min_score: Annotated[float | None, About("The least spam probability.", ge=0, le=1)] = None
    max_score: Annotated[float | None, About("The greatest spam probability.", ge=0, le=1)] = None
    subject: Annotated[str | None, About("Words that the subject holds, in any order.")] = None
    message_id: Annotated[str | None, About("With or without its brackets.")] = None
    queue_id: Annotated[str | None, About("As in the mail server's log.")] = None
    action: Annotated[Action | None, About("What was done with it.")] = None
    would_be: Annotated[Action | None, About("The action, had mail been acted on.")] = None
    since: Time = None
    until: Time = None
    id: Annotated[int | None, About("Only this delivery.", **_COLUMN)] = None


class ReportDelivery(_Change, route="POST /admin/deliveries/{id}/report"):
    """Report a delivery as the admin, from the keys that the log kept of it."""

    id: Id
    label: Annotated[Label, About("What it really is.")]


class ReportDeliveries(_Change, route="POST /admin/deliveries/report", command="feedback report"):
    """Report deliveries by their ids in the log. Each gets a receipt or an `error`."""

    label: Annotated[Label, About("spam or ham.")]
    ids: Annotated[list[int], About(min_length=1, max_length=1_000)]


class ShowDelivery(Operation, route="GET /admin/deliveries/{id}"):
    """One delivery, with the reports on it."""

    id: Id


class ListCorrespondents(Operation, route="GET /admin/correspondents", command="correspondents"):
    """How many people each user has written to. Their addresses are kept only as hashes."""

    user: Annotated[str | None, About("Only this login, address or domain.")] = None
    address: Annotated[str | None, About("Only those who have written to this address.")] = None
    limit: Limit = 100


# Rules

Recipient = Annotated[str | None, About("An address, a login, a domain, or `everyone`.")]
_SENDERS: Final = "An address or domain in From; or list:ID, link:DOMAIN, envelope:ADDRESS or client:NETWORK."
Note = Annotated[str | None, About("Why, for whoever finds the rule later.")]


class ListRules(_Page, route="GET /admin/rules", command="rules list"):
    """Rules, newest first."""

    sender: Annotated[str | None, About("Only those whose sender holds this text.")] = None
    recipient: Annotated[str | None, About("Only those whose recipient holds this text.")] = None
    effect: Effect | None = None
    id: Annotated[int | None, About("Only this rule.", **_COLUMN)] = None
    from_deliveries: Annotated[bool, About("Only those that were made from a delivery.")] = False


class ShowDecidingRule(Operation, route="GET /admin/rules/deciding", command="rules deciding"):
    """The rule that wins for a sender and a recipient, if there is one."""

    sender: str
    recipient: Recipient = None


class AddRule(Previewable, route="POST /admin/rules", command="rules add"):
    """Add a rule, in place of its opposite. With no recipient and no delivery, it is for everyone."""

    effect: Annotated[Effect, About(examples=["allow"])]
    sender: Annotated[str | None, About(_SENDERS, positional=True, examples=["example.com"])] = None
    recipient: Recipient = None
    delivery: Annotated[
        int | None, About("The delivery that supplies a sender or recipient that is left out.", **_COLUMN)
    ] = None
    note: Note = None


class ImportRules(Previewable, route="POST /admin/rules/import", command="rules import"):
    """Add a rule for each sender of a list: all of them, or none."""

    text: Annotated[str, About("Addresses and domains, one a line.", examples=["example.com"])]
    effect: Annotated[Effect | None, About("For the lines that name none.", examples=["allow"])] = None
    recipient: Recipient = None
    note: Note = None


class UndoRules(_Change, route="POST /admin/rules/undo", command="rules undo"):
    """Undo one change of the rules: delete those that it added, and bring back those that it took away."""

    revision: Annotated[int, About("The change's revision, which an import gives as `undo`.", **_COLUMN)]


class DeleteRules(_Change, command="rules delete"):
    """Delete rules."""

    ids: list[int]
