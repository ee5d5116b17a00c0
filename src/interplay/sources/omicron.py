"""ACE2 binding affinity of every combination of the 15 mutations in Omicron BA.1's receptor-binding domain.

The measurements and the published coefficients are those of Moulana et al. (2022), Nature Communications 13,
7011.
"""

import warnings
from io import BytesIO

import pandas as pd

from interplay.corpus.records import Corpus
from interplay.io.registry import read_public_file
from interplay.sources.tables import read_corpus
from interplay.sources.tables.read_log import TableWarning

#: In the order of the columns pos1 to pos15, and of the numbers in the published terms.
MUTATIONS = (
    *("G339D", "S371L", "S373P", "S375F", "K417N", "N440K", "G446S", "S477N"),
    *("T478K", "E484A", "Q493R", "G496S", "Q498R", "N501Y", "Y505H"),
)
OUTCOME = "ACE2 affinity"


def load_omicron_corpus() -> Corpus:
    """Load a record for each measured genotype: its mutations, and its affinity as a numeric outcome."""
    table = pd.read_csv(BytesIO(read_public_file("Moulana2022_ACE2.csv")))
    names = {f"pos{position}": mutation for position, mutation in enumerate(MUTATIONS, start=1)}
    table = table.rename(columns=names | {"fitness": OUTCOME})
    # 203 genotypes have no measurement; the corpus's tally counts them.
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        return read_corpus(table, list(MUTATIONS), OUTCOME, one_hot=True)


def load_published_coefficients() -> pd.DataFrame:
    """Load the paper's coefficient of each of the 105 pairs, as `input_1`, `input_2` and `estimate`."""
    content = BytesIO(read_public_file("ACE2_2order_biochem.txt"))
    terms = pd.read_csv(content, sep="\t", skiprows=2)  # The parameter count and the fit precede the header.
    pairs = terms[terms["Term"].str.contains(",")]
    positions = pairs["Term"].str.split(",", expand=True).astype(int)
    names = positions.map(lambda position: MUTATIONS[position - 1])
    coefficients = {"input_1": names[0], "input_2": names[1], "estimate": pairs["Coefficient"]}
    return pd.DataFrame(coefficients).reset_index(drop=True)
