"""The synthetic example of the default run: ingredients in a basket → the dish that is cooked."""

import numpy as np
import pandas as pd

from interplay.corpus.records import Corpus
from interplay.sources.planted import compute_zipf_frequencies, draw_answers, draw_messages, sum_pair_effects

#: Each cluster's ingredients, the commonest first, and the dishes that they favour.
CLUSTERS = {
    "baking": (
        "flour, sugar, eggs, butter, chocolate, yeast, vanilla",
        "cake, cookies, bread, pancakes, pie",
    ),
    "italian": (
        "tomato, basil, mozzarella, olives, parmesan, pine nuts, oregano",
        "pizza, lasagne, pesto, risotto, bruschetta",
    ),
    "chinese": (
        "rice, soy sauce, ginger, tofu, noodles, sesame oil, pak choi",
        "fried rice, stir-fry, dumplings, congee, chow mein",
    ),
    "mexican": (
        "chilli, tortillas, avocado, black beans, lime, maize, coriander",
        "tacos, guacamole, mole, burrito, salsa",
    ),
    "indian": (
        "yoghurt, lentils, cumin, turmeric, chickpeas, paneer, cardamom",
        "dal, curry, naan, lassi, biryani",
    ),
    "fruit": (
        "apples, mango, strawberries, bananas, peaches, honey, mint",
        "smoothie, jam, sorbet, fruit salad, compote",
    ),
}

#: Two ingredients that together multiply the odds of a dish. Otherwise ingredients only average.
PLANTED_PAIRS = [
    ("flour", "tomato", "pizza", 15),
    ("eggs", "rice", "fried rice", 15),
    ("chilli", "chocolate", "mole", 25),
    ("mango", "yoghurt", "lassi", 20),
    ("apples", "flour", "pie", 15),
    ("flour", "yoghurt", "naan", 15),
    ("strawberries", "sugar", "jam", 15),
    ("chilli", "flour", "cake", 0.02),
]
#: The weight that every ingredient gives to every dish.
BACKGROUND_WEIGHT = 0.004


def example_corpus(records: int, seed: int) -> Corpus:
    """Generate synthetic baskets of two to five ingredients, each with the dish that is cooked.

    Parameters
    ----------
    records : int
        The number of records.
    seed : int
        The seed of the generator.

    Returns
    -------
    Corpus
        Its ingredients fall into the six `CLUSTERS`, and only the `PLANTED_PAIRS` interact.
    """
    rng = np.random.default_rng(seed)
    inputs, outputs = (pd.Index(", ".join(side).split(", ")) for side in zip(*CLUSTERS.values(), strict=True))
    n_clusters = len(CLUSTERS)
    inputs_per_cluster, outputs_per_cluster = len(inputs) // n_clusters, len(outputs) // n_clusters

    input_frequencies = np.tile(compute_zipf_frequencies(inputs_per_cluster, 0.7), n_clusters)
    messages = draw_messages(records, input_frequencies, inputs, rng)
    cluster_weights = np.kron(np.eye(n_clusters), compute_zipf_frequencies(outputs_per_cluster))
    output_weights = cluster_weights.repeat(inputs_per_cluster, axis=0) + BACKGROUND_WEIGHT

    first, second, dishes, factors = zip(*PLANTED_PAIRS, strict=True)
    cells = np.column_stack(
        [inputs.get_indexer(first), inputs.get_indexer(second), outputs.get_indexer(dishes)]
    )
    log_factors = sum_pair_effects(messages, cells, np.log(factors), len(outputs))
    odds = messages.to_fraction_matrix() @ output_weights * np.exp(log_factors)
    return draw_answers(messages, odds, outputs, rng)
