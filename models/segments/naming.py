"""A segment's signature, and the name and action that follow from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ebbwatch.models.events.kinds import Service
from ebbwatch.models.segments.model import OneTime
from ebbwatch.models.segments.options import SegmentOptions


class Family(NamedTuple):
    arrows: tuple[str, ...]
    name: str
    action: str
    prepaid_action: str


FAMILIES = (
    Family(("R↓", "F↑"), "high consuming valuable", "Reward with promotions.", "Reward with bonus credit."),
    Family(
        ("L↑", "R↓", "F↓"),
        "less consuming loyal",
        "Offer more variety, and cut prices.",
        "Offer a cheaper bundle that suits their usage.",
    ),
    Family(
        ("L↓", "R↓", "F↓"),
        "less consuming",
        "Offer more content.",
        "Offer a starter bundle, with a bonus on the next top-up.",
    ),
    Family(("L↓", "R↑", "F↓"), "disloyal", "Survey them, and reactivate.", "Survey them, and reactivate."),
    Family(
        ("L↑", "R↑", "F↓"),
        "fading loyal",
        "Remind them of what they liked, with a return offer.",
        "Remind them to top up, with bonus credit.",
    ),
    Family(("R↑", "F↑"), "lapsed high consuming", "Win back with a personal offer.", "Win back with a personal offer."),
)
"""Every signature matches exactly one. The first four are the paper's."""

QUALIFIERS = {
    "length": ("shorter history", "middling history", "longer history"),
    "recency": ("more recent", "middling recency", "longer away"),
    "frequency": ("less frequent", "middling frequency", "more frequent"),
    "monetary": ("lower spend", "middling spend", "higher spend"),
    "periodicity": ("more regular", "middling regularity", "less regular"),
}


def signature_of(features: Sequence[str], means: np.ndarray, overall: np.ndarray) -> str:
    """
    >>> signature_of(["length", "recency"], np.array([90, 3]), np.array([50, 20]))
    'L↑ R↓'
    """
    above = (means > overall) & ~np.isclose(means, overall, rtol=1e-9, atol=0)
    return " ".join(name[0].upper() + "↓↑"[int(up)] for name, up in zip(features, above, strict=True))


def family_of(signature: str) -> Family:
    return next(family for family in FAMILIES if all(arrow in signature for arrow in family.arrows))


def built_in_names(features: Sequence[str], signatures: Sequence[str], centers: np.ndarray) -> list[str]:
    """The family's name; segments that share one are ranked by the feature that parts them most.

    >>> centers = np.array([[0.1, 0.9, 0.1], [0.1, 0.6, 0.1], [0.9, 0.1, 0.8]])
    >>> built_in_names(["length", "recency", "frequency"], ["L↓ R↑ F↓", "L↓ R↑ F↓", "L↑ R↓ F↑"], centers)
    ['disloyal, longer away', 'disloyal, more recent', 'high consuming valuable']
    """
    names = [family_of(signature).name for signature in signatures]
    for family in FAMILIES:
        kin = np.flatnonzero([name == family.name for name in names])
        if len(kin) > 1:
            column = int(np.ptp(centers[kin], axis=0).argmax())
            ranked = kin[np.argsort(centers[kin, column], kind="stable")]
            for member, words in zip(ranked, _ranks(features[column], len(kin)), strict=True):
                names[member] += f", {words}"
    return names


def labels_of(
    ids: Sequence[int], names: Sequence[str], signatures: Sequence[str], options: SegmentOptions, service: Service
) -> list[tuple[str, str]]:
    """Each segment's name and action after the operator's overrides. Names stay distinct."""
    labels = [_override(*segment, options, service) for segment in zip(ids, names, signatures, strict=True)]
    chosen = [name for name, _ in labels]
    return [
        (name if chosen.count(name) == 1 else f"{name} ({id_})", action)
        for id_, (name, action) in zip(ids, labels, strict=True)
    ]


def _override(id_: int, built_in: str, signature: str, options: SegmentOptions, service: Service) -> tuple[str, str]:
    family, names, actions = family_of(signature), options.segment_names, options.segment_actions
    by_family = names.get(family.name, family.name) + built_in.removeprefix(family.name)
    name = names.get(str(id_)) or names.get(built_in) or by_family
    keys = (str(id_), name, built_in, names.get(family.name), family.name)
    action = family.action if service is Service.VOD else family.prepaid_action
    return name, next((actions[key] for key in keys if key in actions), action)


def one_time_of(options: SegmentOptions, service: Service) -> OneTime:
    built_in = OneTime() if service is Service.VOD else OneTime(action="Invite a second top-up with bonus credit.")
    name, actions = options.segment_names.get(built_in.name, built_in.name), options.segment_actions
    return OneTime(name, actions.get(name) or actions.get(built_in.name, built_in.action))


def _ranks(feature: str, count: int) -> list[str]:
    low, middle, high = QUALIFIERS[feature]
    return [low, *([middle] if count == 3 else (f"{middle} {n}" for n in range(1, count - 1))), high]
