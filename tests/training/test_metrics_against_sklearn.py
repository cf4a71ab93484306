import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from bayesgate.training.metrics import Scores


@pytest.mark.parametrize("seed", range(6))
def test_every_figure_agrees_with_scikit_learn(seed):
    chance = np.random.default_rng(seed)
    is_spam = chance.random(4000) < 0.3
    # Rounded, so that there are many ties.
    log_odds = chance.normal(np.where(is_spam, 2.5, -2.5), 2).round(seed % 3)
    scores = Scores(is_spam, log_odds)
    figures = scores.figures(0.7)

    called = log_odds >= np.log(0.7 / 0.3)
    assert (
        list(figures["confusion"].values())
        == metrics.confusion_matrix(is_spam, called).ravel()[[3, 1, 2, 0]].tolist()
    )
    for name in ("accuracy", "precision", "recall", "f1"):
        assert figures[name] == pytest.approx(getattr(metrics, f"{name}_score")(is_spam, called), abs=1e-12)
    assert figures["one_minus_auc"] == pytest.approx(1 - metrics.roc_auc_score(is_spam, log_odds), abs=1e-12)
    flagged, caught, _ = metrics.roc_curve(is_spam, log_odds, drop_intermediate=False)
    assert figures["spam_missed_at_false_positive_rate"] == pytest.approx(
        {"0.01": 1 - caught[flagged <= 0.01][-1], "0.001": 1 - caught[flagged <= 0.001][-1]}
    )
    found, said = calibration_curve(is_spam, scores.probabilities, n_bins=10)
    np.testing.assert_allclose(scores.calibration()[:2], (said, found))


def test_calibration_error_weighs_each_bin_by_its_messages():
    said = np.array([0.25] * 4 + [0.95])
    scores = Scores(np.array([True, True, False, False, True]), np.log(said / (1 - said)))
    assert scores.calibration_error() == pytest.approx((4 * 0.25 + 0.05) / 5)


def test_scores_that_round_to_certainty_are_still_ranked():
    figures = Scores(np.array([False, False, True]), np.array([-9000.0, 800, 900])).figures(0.7)
    assert figures["one_minus_auc"] == 0


def test_precision_is_undefined_when_nothing_is_flagged():
    assert Scores(np.array([False, True]), np.array([-2.0, -1])).figures(0.7)["precision"] is None


@pytest.mark.parametrize(("spam_below", "suggested"), [(9, 0.86), (11, 0.7)])
def test_the_suggested_threshold_gives_up_ten_spam_for_one_ham(spam_below, suggested):
    said = np.array([0.855] + [0.8] * spam_below + [0.99])
    scores = Scores(np.arange(len(said)) > 0, np.log(said / (1 - said)))
    assert scores.suggested_threshold(0.7) == suggested
