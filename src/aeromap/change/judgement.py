"""Convert evidence to a probability of change and a status.

Buildings have logistic models, whose weights benchmarks/change_fit.py refits to training imagery
with synthetic changes. The weights of roads and water were chosen by inspection.
"""

import numpy as np

from aeromap.change.evidence import Appearance, Evidence
from aeromap.change.features import Status
from aeromap.core.arrays import BoolArray, Float64Array
from aeromap.vectorize.features import TextArray

# Between these probabilities of change, a feature is uncertain.
MAX_UNCHANGED_PROBABILITY, MIN_CHANGED_PROBABILITY = 0.3, 0.7
MAX_HIDDEN_FRACTION = 0.25
# A feature that seems to have changed is not observed under thin cloud, under featureless white
# that the model did not recognise as cloud, or in black shadow.
THIN_CLOUD_PROBABILITY = 0.25
MIN_CLOUD_LUMINANCE, MAX_CLOUD_EDGE_ENERGY, MAX_SHADOW_LUMINANCE = 190, 20, 15
MAX_DEBRIS_STRAIGHTNESS, MIN_DEBRIS_CLUTTER_GAIN = 0.5, 0.4
# A building that neither the model nor the imagery confirms is at least uncertain.
MIN_CONFIRMING_PROBABILITY, MIN_CONFIRMING_SIMILARITY, UNCONFIRMED_PROBABILITY = 0.15, 0.7, 0.35
# Without an earlier image, a footprint with fewer pixels is at most uncertain.
MIN_RESOLVED_AREA_PX, MAX_UNRESOLVED_PROBABILITY = 120, 0.65
# Without one, a footprint with a lower building probability is at least uncertain.
MIN_SINGLE_DATE_PROBABILITY = 0.4

# The weights move from the first column to the second over this range of `Evidence.agreement`.
# Where unchanged ground correlates well, the imagery decides, and elsewhere mostly the model.
AGREEMENT_RANGE = 0.2, 0.9
BUILDING_WEIGHTS = {
    "intercept": (4.0, 9.0),
    "source_probability": (1.0, 3.0),
    "nearby_probability": (-4.5, -2.5),
    "similarity": (-5.5, -17.0),
    "straightness": (-7.0, 0.0),
    "clutter_gain": (2.0, 0.0),
    "tone_change": (1.0, 6.0),
    "woodland": (-2.0, 0.0),
    "log_area": (0.0, -1.0),
}
# For a single date. The keys other than the intercept are fields of `Appearance`.
ABSENCE_WEIGHTS = {"intercept": 5.0, "probability": -5.5, "straightness": -7.5, "woodland": -3.0}


def compute_building_terms(evidence: Evidence, area_m2: Float64Array) -> dict[str, Float64Array]:
    """The inputs of the logistic model, by their key in `BUILDING_WEIGHTS`."""
    source, other = evidence.source, evidence.other
    return {
        "intercept": np.ones_like(area_m2),
        "source_probability": source.probability,
        "nearby_probability": evidence.nearby_probability,
        "similarity": evidence.similarity,
        "straightness": other.straightness,
        "clutter_gain": (other.clutter - source.clutter).clip(0, 1.5),
        # A shadow changes the tone too, but keeps the similarity.
        "tone_change": abs(other.tone - source.tone).clip(0, 2) * (1 - evidence.similarity),
        "woodland": other.woodland,
        # A small footprint correlates with more by chance.
        "log_area": np.log(area_m2.clip(10, 400) / 100),
    }


def compute_agreement_weight(evidence: Evidence) -> Float64Array:
    return np.interp(evidence.agreement, AGREEMENT_RANGE, (0, 1))


def estimate_building_change(evidence: Evidence, area_m2: Float64Array) -> Float64Array:
    """The probability that each building is absent on the other date."""
    terms = compute_building_terms(evidence, area_m2)
    low, high = np.transpose(list(BUILDING_WEIGHTS.values())) @ [terms[k] for k in BUILDING_WEIGHTS]
    probability = _compute_sigmoid(low + compute_agreement_weight(evidence) * (high - low))
    # A small footprint correlates with rubble by chance, which is no proof that it still stands.
    is_unconfirmed = is_debris(evidence.other, evidence.source)
    is_unconfirmed |= evidence.nearby_probability < MIN_CONFIRMING_PROBABILITY
    is_unconfirmed &= evidence.similarity < MIN_CONFIRMING_SIMILARITY
    return np.maximum(probability, UNCONFIRMED_PROBABILITY * is_unconfirmed)


def compute_absence_terms(date: Appearance) -> Float64Array:
    """The inputs of the logistic model, with one row for each of `ABSENCE_WEIGHTS`."""
    terms = {"intercept": np.ones_like(date.probability), **date._asdict()}
    return np.array([terms[key] for key in ABSENCE_WEIGHTS])


def estimate_building_absence(date: Appearance) -> Float64Array:
    """The probability that a footprint has no building, from a single date."""
    return _compute_sigmoid(np.array([*ABSENCE_WEIGHTS.values()]) @ compute_absence_terms(date))


def estimate_footprint_removal(date: Appearance, area_px: Float64Array) -> Float64Array:
    """`estimate_building_absence`, but uncertain where one date cannot decide."""
    low = UNCONFIRMED_PROBABILITY * (date.probability < MIN_SINGLE_DATE_PROBABILITY)
    high = np.where(area_px < MIN_RESOLVED_AREA_PX, MAX_UNRESOLVED_PROBABILITY, 1)
    return np.asarray(np.clip(estimate_building_absence(date), low, high))


def estimate_road_change(evidence: Evidence) -> Float64Array:
    """The probability that each stretch is absent on the other date. Trees may only hide it."""
    logit = 3 * evidence.source.probability - 12 * evidence.nearby_probability
    logit -= 10 * (evidence.similarity - 0.3).clip(0) + 6 * evidence.other.woodland
    return _compute_sigmoid(logit + 2 * compute_agreement_weight(evidence))


def estimate_flooding(evidence: Evidence) -> Float64Array:
    """The probability that each stretch is under water. A bridge has water on both dates."""
    water_gain = evidence.other.water - evidence.source.water
    return _compute_sigmoid(10 * (water_gain - 0.3) - 15 * (evidence.similarity - 0.6).clip(0))


def estimate_water_change(evidence: Evidence) -> Float64Array:
    """The probability that each water surface is dry on the other date, and then more textured."""
    source, other = evidence.source, evidence.other
    texture_gain = np.log((other.edge_energy + 1) / (source.edge_energy + 1)).clip(-1, 1)
    logit = 7 * source.probability - 9 * other.probability - 6 * other.woodland - 3.5
    logit += 2 * texture_gain
    return _compute_sigmoid(logit - 15 * (evidence.similarity - 0.5).clip(0))


def is_debris(date: Appearance, opposite: Appearance) -> BoolArray:
    """Where `date` shows rubble, in which the model finds many small buildings."""
    is_irregular = date.straightness < MAX_DEBRIS_STRAIGHTNESS
    return is_irregular & (date.clutter - opposite.clutter > MIN_DEBRIS_CLUTTER_GAIN)


def find_unobserved(evidence: Evidence, probability: Float64Array) -> BoolArray:
    """The features that either date does not show. `probability` is that of their change."""
    source, other = evidence.source, evidence.other
    is_hidden = np.fmax(source.hidden_fraction, other.hidden_fraction) > MAX_HIDDEN_FRACTION
    is_white = (other.luminance > MIN_CLOUD_LUMINANCE) & (other.edge_energy < MAX_CLOUD_EDGE_ENERGY)
    is_obscured = is_white | (other.cloud > THIN_CLOUD_PROBABILITY)
    is_obscured |= (other.luminance < MAX_SHADOW_LUMINANCE) & (other.water < 0.5)
    return np.asarray(is_hidden | (is_obscured & (probability > MAX_UNCHANGED_PROBABILITY)))


def assign_statuses(
    probability: Float64Array, is_unobserved: BoolArray, changed: Status
) -> tuple[TextArray, Float64Array]:
    """Return the statuses, and `probability` rounded, with NaN where `is_unobserved`."""
    probability = np.where(is_unobserved, np.nan, probability.round(2))
    statuses = np.full(len(probability), Status.UNCERTAIN.value, object)
    statuses[probability <= MAX_UNCHANGED_PROBABILITY] = Status.UNCHANGED.value
    statuses[probability >= MIN_CHANGED_PROBABILITY] = changed.value
    statuses[is_unobserved] = Status.NOT_OBSERVED.value
    return statuses, probability


def _compute_sigmoid(logit: Float64Array) -> Float64Array:
    return np.asarray(1 / (1 + np.exp(-logit)))
