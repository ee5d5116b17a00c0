"""Read or generate a network, and store it."""

from pathlib import Path

from interplay.settings.networks import NetworkSource, NetworkTables, PlantedNetwork


def prepare_network(source: NetworkSource, out: Path) -> None:
    if isinstance(source, NetworkTables):
        from interplay.networks.reading import read_network

        data = read_network(**source.model_dump(exclude={"kind"}))
    elif isinstance(source, PlantedNetwork):
        from interplay.networks.synthetic import generate_network

        data = generate_network(source.nodes, source.actions, source.seed)
    else:
        from interplay.networks.released_networks import read_released_network

        data = read_released_network(source.name, source.realigned)
    data.save(out)
