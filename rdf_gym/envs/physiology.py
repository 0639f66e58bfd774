"""The numbers behind ``Hypotension-v0``: an hour in the life of a hypotensive patient.

They are orders of magnitude, chosen for the direction and the time scale of each effect. None was
fitted to patients or to the results of a learner. Changing one raises the environment's version.
"""

import numpy as np

from rdf_gym.data import icu

# The levels of severity (recovering, ill, in shock), O2, MAP, GCS and creatinine. MAP and GCS have a
# third level, below 65 mmHg and below 8, that the observation merges with the second.
SHAPE = (3, 2, 3, 3, 3)
SEVERITY, O2, MAP, GCS, CREATININE = np.indices(SHAPE).reshape(len(SHAPE), -1, 1)
VASOPRESSOR, BOLUS = np.divmod(np.arange(icu.N_ACTIONS), 2)

OBSERVED = np.ravel_multi_index((O2, MAP.clip(max=1), GCS.clip(max=1), CREATININE), icu.SHAPE)[:, 0]
# A typical reading (H,) at each hidden state's level.
MAP_MMHG = np.array([78.0, 67.5, 60.0])[MAP[:, 0]]
GCS_SCORE = np.array([14, 10, 5])[GCS[:, 0]]


def transitions() -> np.ndarray:
    """(H, A, H). Given the state and the action, the five parts move independently."""
    parts = (_severity(), _oxygenation(), _pressure(), _consciousness(), _kidneys())
    joint = np.einsum("hai,haj,hak,hal,ham->haijklm", *parts)
    return joint.reshape(len(OBSERVED), icu.N_ACTIONS, -1)


def start() -> np.ndarray:
    """(H,). At admission, the organs' levels are independent given the severity."""
    severity = [0.25, 0.5, 0.25]
    oxygenation = [[0.8, 0.2], [0.65, 0.35], [0.45, 0.55]]
    pressure = [[0.7, 0.2, 0.1], [0.45, 0.3, 0.25], [0.2, 0.25, 0.55]]
    consciousness = [[0.75, 0.15, 0.1], [0.55, 0.25, 0.2], [0.3, 0.3, 0.4]]
    kidneys = [[0.85, 0.12, 0.03], [0.72, 0.22, 0.06], [0.55, 0.35, 0.1]]
    return np.einsum("i,ij,ik,il,im->ijklm", severity, oxygenation, pressure, consciousness, kidneys).ravel()


def behaviour() -> np.ndarray:
    """(S, A). Clinicians treat low pressure, press the sickest harder, and spare wet lungs."""
    o2, pressure, gcs, creatinine = icu.LEVELS.T[..., None]
    vasopressor = 0.15 + 0.35 * pressure + 0.1 * o2 + 0.1 * gcs + 0.03 * creatinine
    bolus = (0.05 + 0.15 * pressure) * (1 - 0.4 * o2)
    return np.where(VASOPRESSOR, vasopressor, 1 - vasopressor) * np.where(BOLUS, bolus, 1 - bolus)


def _severity() -> np.ndarray:
    # Illness turns over days. Poor perfusion feeds it, and vasopressors strain the heart and the gut.
    worse = 0.006 * _by(MAP, 1, 1.5, 3) * (1 + 0.5 * VASOPRESSOR)
    return _ladder(SEVERITY, 3, worse, better=0.03 * _by(MAP, 1, 0.8, 0.4))


def _oxygenation() -> np.ndarray:
    # Fluid leaks into inflamed lungs, the more so when the kidneys cannot clear it.
    worse = _by(SEVERITY, 0.008, 0.02, 0.04) * (1 + BOLUS * _by(CREATININE, 1.5, 2.5, 4))
    return _ladder(O2, 2, worse, better=_by(SEVERITY, 0.06, 0.035, 0.015) * (1 - 0.5 * BOLUS))


def _pressure() -> np.ndarray:
    from scipy.special import ndtr

    # Within the hour MAP moves halfway to the level that the illness sets. Shock blunts both treatments.
    settled = (MAP_MMHG[:, None] + _by(SEVERITY, 80, 70, 60)) / 2
    mean = settled + VASOPRESSOR * _by(SEVERITY, 7, 7, 5) + BOLUS * _by(SEVERITY, 3, 4, 2)
    below = ndtr((np.array([np.inf, 70, 65, -np.inf]) - mean[..., None]) / 7)
    return -np.diff(below)


def _consciousness() -> np.ndarray:
    # The brain keeps its own blood flow steady until MAP is very low. Poor oxygenation brings sedation.
    worse = _by(SEVERITY, 0.006, 0.015, 0.03) * _by(MAP, 1, 1.2, 2.5) * _by(O2, 1, 1.5)
    return _ladder(GCS, 3, worse, better=_by(SEVERITY, 0.08, 0.045, 0.02) * _by(MAP, 1, 0.9, 0.5))


def _kidneys() -> np.ndarray:
    # Creatinine moves over days. Volume helps; constricting vessels at a normal pressure harms.
    strain = _by(MAP, 1, 1.5, 3) * (1 - 0.25 * BOLUS) * (1 + VASOPRESSOR * _by(MAP, 0.5, 0, 0))
    worse = _by(SEVERITY, 0.001, 0.003, 0.007) * strain
    return _ladder(CREATININE, 3, worse, better=_by(SEVERITY, 0.02, 0.01, 0.004) * _by(MAP, 1, 0.8, 0.4))


def _by(level: np.ndarray, *values: float) -> np.ndarray:
    return np.array(values)[level]


def _ladder(level: np.ndarray, count: int, worse: np.ndarray, better: np.ndarray) -> np.ndarray:
    """(H, A, count) probabilities for a part that moves by at most one level an hour."""
    change = np.arange(count) - level[..., None]
    moves = worse[..., None] * (change == 1) + better[..., None] * (change == -1)
    stays = (1 - moves.sum(axis=2, keepdims=True)) * (change == 0)
    return np.broadcast_to(moves + stays, (len(level), icu.N_ACTIONS, count))
