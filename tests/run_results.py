"""What two runs of the workflow must agree on."""

import pandas as pd

IGNORED_DIRECTORIES = {"benchmarks", "folds", "backup", ".interplay"}


def read_reproducible_results(results):
    """The content of every table, summary and model by relative path, without what measures time."""
    contents = {}
    for path in results.rglob("[!.]*"):
        name = path.relative_to(results)
        if IGNORED_DIRECTORIES & set(name.parts):
            continue
        if path.suffix == ".tsv":
            table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
            contents[str(name)] = table.drop(columns=table.filter(regex=r"seconds|\(s\)").columns).to_csv()
        elif path.suffix in (".json", ".npz"):
            contents[str(name)] = path.read_bytes()
    return contents


def list_differences(actual, expected):
    return sorted(name for name in actual.keys() | expected.keys() if actual.get(name) != expected.get(name))
