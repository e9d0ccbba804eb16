"""Export the samples' transformer, untrained, as the ONNX model that the tests read.

pip install torch onnx onnxscript
python scripts/export_onnx.py tests/readers/graphs/transformer.onnx.gz
"""

import gzip
import sys
from pathlib import Path

import torch
from record_samples import Job, Transformer


def main(target: Path) -> None:
    job = Job(width=32, tokens=16, batch=2, vocabulary=32, fused_attention=False)
    transformer = Transformer(job).eval()
    for weights in transformer.parameters():
        # Few distinct values keep the file small.
        weights.data = torch.randint(-1, 2, weights.shape).float()
    ids = torch.zeros(job.batch, job.tokens, dtype=torch.long)
    model = torch.onnx.export(transformer, (ids,), dynamic_shapes=[{0: "batch"}]).model_proto
    # The exporter notes a stack trace, with local paths, on every node.
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    target.write_bytes(gzip.compress(model.SerializeToString(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
