"""Small synthetic graphs whose right clusters are plain to see."""

import pandas as pd

import profwidgets as pw


def node(op_type, *sources, **columns):
    return {"op_type": op_type, "sources": sources, **columns}


def cast(source, before, after):
    return node("Cast", source, input_dtype=before, dtype=after)


def graph_of(**nodes):
    """Every tensor has 1,000 bytes. A `Data` or `Const` node computes nothing."""
    ids = {name: id_ for id_, name in enumerate(nodes)}
    kinds = {"Data": "input", "Const": "constant"}
    defaults = {"shape": "250", "dtype": "float", "written_bytes": 1000}
    rows = [
        defaults | {"id": ids[name], "name": name, "kind": kinds.get(n["op_type"])} | n for name, n in nodes.items()
    ]
    edges = [(ids[source], ids[name], 1000) for name, n in nodes.items() for source in n["sources"]]
    return pw.Graph(
        pd.DataFrame(rows).drop(columns="sources"), pd.DataFrame(edges, columns=["source", "target", "bytes"])
    )


def groups(fusion):
    """The names in each cluster of two nodes or more."""
    found = fusion.nodes.groupby("cluster")["name"].agg(list)
    return sorted(" ".join(names) for names in found if len(names) > 1)


def cluster_of(fusion, name):
    return fusion.nodes["cluster"][fusion.nodes["name"] == name].item()


def rule_between(fusion, producer, consumer):
    edges = fusion.edges.set_index(["source", "target"])
    return edges.loc[(cluster_of(fusion, producer), cluster_of(fusion, consumer)), "rule"]


def named_edges(graph):
    name = dict(zip(graph.nodes["id"], graph.nodes["name"], strict=True))
    return {(name[source], name[target]) for source, target in graph.edges[["source", "target"]].to_numpy()}


def id_edges(graph):
    """The edges that carry a tensor from one operator to another."""
    operators = graph.nodes["id"][graph.nodes["kind"] == "operator"]
    edges = graph.edges[graph.edges["source"].isin(operators) & ~graph.edges["is_control"]]
    return sorted(map(tuple, edges[["source", "target"]].to_numpy().tolist()))
