"""The tuned numbers of scoring and learning, with their reasons. Limits and sizes stay with their code.

Changing one changes scores, or what a replay gives, so raise TUNING_VERSION with it.
`python -m benchmarks.tuning` refits the scheme's; each other group names the studies that set it.
"""

from typing import Final, NamedTuple

TUNING_VERSION: Final = 1


class SchemeTuning(NamedTuple):
    """The default scheme's. Kernels read them at run time, so trying a value compiles nothing."""

    # The first three are only defaults: a table records its own.
    alpha: float = 0.4  # imagined sightings of every token in each class
    # The words of a message are far from independent, so their sum is divided by this power of its length.
    length_power: float = 0.67
    # Subjects are few, so by themselves they make spam of everyday words. They borrow this much from bodies.
    subject_share: float = 0.1

    # What the logarithm of a token's ratio counts for.
    word_gain: float = 0.0225
    origin_gain: float = 0.028
    headline_emphasis: float = 3.0  # a subject and a sender are short and telling
    # Re: counts in full where the other evidence is this far below 0, and not at all from 0 up. So it acquits
    # nothing, and still ranks good mail.
    clearly_good: float = 1.0

    youth: float = 100.0  # what is meant for a young table has halved at this many messages of a class
    # A sender's habits are learned from far fewer messages than a language is, so a young table that knows
    # origins takes this much off its words.
    young_words_discount: float = 0.45
    # How far the errors of the two classes are evened out: nearly all the way in a young table, where they
    # mostly say which class came first; in an old one they also hold the site's bias, which is worth keeping.
    evening: float = 0.1
    young_evening: float = 0.8
    imagined_errors: float = 4.0

    # Stretches are runs of 2, 4, 8, ... blocks of this much emphasis: a sentence, then a paragraph.
    block: float = 12.0
    penalty: float = 4.6  # any long message has a bad stretch, so one must beat the whole by this much
    # A stretch that falls short of convicting counts for far less, or it would lift all good mail a little.
    steepness: float = 4.0
    # So little hidden text, some thirty words, beside more that is visible, is a newsletter's preview line.
    preview_size: float = 48.0

    # Learning goes on until a label has these log odds to spare, so that one wrong report cannot flip it.
    margin: float = 2.3
    # The odds that a report is right. One that contradicts a confident model is probably among the wrong.
    report_odds: float = 19.0
    # Even that report is believed this much, which is enough to mend a real mistake.
    least_belief: float = 0.2
    # Good mail teaches its worst stretch as if that had only this penalty, at this share of a full lesson.
    # Without it, good mail of a kind that the site has not met is flagged more often.
    teaching_penalty: float = 2.5
    stretch_share: float = 0.7


class SelfLearningTuning(NamedTuple):
    """Set by `life` and `outsider` of benchmarks.site. The outsider sends half of all mail."""

    # In log odds under the trained prior.
    surely_ham: float = -2.0
    surely_spam: float = 7.0
    # A token speaks clearly for the class in which it is this many times as common. Without this bound, the
    # outsider gained up to 6 points more.
    times_as_common: int = 6
    # The room for samples that a person's lesson of the other class makes, and how much can be saved up. The
    # outsider then costs up to 4 points of spam caught, 7 with room for three, and over 40 with no bound.
    samples_a_lesson: int = 2
    most_room: int = 30


class StandingTuning(NamedTuple):
    """Set by `saboteur` and `life` of benchmarks.site."""

    # In full lessons. A report costs about what it teaches, which is less the surer the model already was of
    # its label, and 1 more for each percent by which it decays the counts.
    allowance: float = 1.5
    days: int = 7  # for which the allowance is
    half_cost_at: float = 2.3  # log odds
    least_cost: float = 0.2
    unsure: float = 1.0  # the model is unsure within these log odds of even
    # A longer message is learned at a lower weight, or one made of every spam word would count as hundreds.
    most_tokens: int = 500
    # One lesson takes nearly all spam past these log odds. What imitates good mail needs more, and gets up to
    # this many when the operator reports it from the log.
    still_missed: float = 4.0
    most_lessons: int = 16


class ThresholdTuning(NamedTuple):
    """In log odds, at the default budget. Set by `life`, `first-day` and `young-site`."""

    margin: float = 2.1  # above the mean of the highest good scores
    floor: float = 1.8  # new kinds of good mail will come
    ceiling: float = 4.9  # every inbox holds some spam; where most mail is spam, plus the log odds of that
    least_scores: int = 10  # in that mean
    # Few people read Junk. So the silence over this many deliveries is worth one score.
    deliveries_a_score: int = 10
    unscored: float = 1.0  # stands in for the highest scores of good mail that only passed without complaint
    # How far one user's score may pull up the mean. At twice this, a liar cost 7 points of spam caught.
    lone_step: float = 0.11
    # The default scheme's typical good message stays above this. The textbook schemes' may lie far lower, and
    # then all the log odds above are widened to match.
    usual_median: float = -20.0


class SenderTrustTuning(NamedTuple):
    """Set by `senders` of benchmarks.site. All but the first two are log odds that are added to a score."""

    # Of the words in either message. 99% of unrelated pairs share under 0.14, and nine in ten of one
    # sender's notices and newsletters over 0.2 (recent-a).
    least_shared: float = 0.18
    reach: float = 5.0  # one sender's messages of one kind score within these log odds of each other
    # A junked newsletter, a copy, or mail of a kind that was junked twice. The site may find it surely good.
    unwanted: float = 20.0
    like_junked: float = 6.0  # a forgery may copy a real person's mail; this leaves mail at 0.01 below 0.8
    like_rescued: float = -12.0
    # It came another way, or scores far worse: a padded copy, or another author behind the same address.
    partly_like_rescued: float = -6.0
    # Only its name and route are the rescued message's, which are as easy to guess as an address.
    sent_like_rescued: float = -3.0
    written_to: float = -3.0  # an address is easy to guess, so this saves only mail that is barely flagged
    reply: float = -6.0  # a Message-ID is not, but list archives and stolen mailboxes give it away


class TrialTuning(NamedTuple):
    """When a candidate fails its trial. Set by `trials` of benchmarks.site."""

    # It fails if it flags 1.5% more of the good mail, or misses 15% more of the spam than it makes up for
    # with good mail. More spam caught never makes up for good mail.
    most_harm: float = 0.15
    good_mail_costs: int = 10
    # Good mail that it lets through makes up for less, since some of that is spam which it never learned.
    release_counts: float = 0.3
    # The harm must also stand out from chance, as in a sign test: five messages to none is the least.
    standard_deviations: int = 2
    clear_log_odds: float = 1.0  # within these of even, the models do not say what a message is


SCHEME: Final = SchemeTuning()
SELF_LEARNING: Final = SelfLearningTuning()
STANDING: Final = StandingTuning()
THRESHOLD: Final = ThresholdTuning()
SENDER_TRUST: Final = SenderTrustTuning()
TRIAL: Final = TrialTuning()

# A token's ratio is that of its errors to one power, times that of its plain counts to the other. Errors rank
# best, but trust a wrong label most. These are compiled in, since a fixed power is a few multiplications.
ERRORS_POWER: Final = 9
PLAIN_POWER: Final = 2
