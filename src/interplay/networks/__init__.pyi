from .estimator import SPIN as SPIN
from .estimator import fit_spin as fit_spin
from .reading import read_network as read_network
from .study import evaluate_network as evaluate_network
