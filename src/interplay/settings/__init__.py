"""The typed form of config.yaml. Light to import, since every Snakemake call reads it."""
