"""Record a small JAX job on the CPU for the tests: `before`, `after` with a sort planted in it, and on two devices.

Run it in an environment that has jax: python scripts/record_jax.py tests/readers/xla/recordings
"""

import io
import os
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

STEPS = range(10, 15)


def record(variant, folder):
    if variant == "two-devices":
        os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=2"
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")

    def loss_of(weights, x):
        with jax.named_scope("encoder"):
            with jax.named_scope("dense"):
                x = jnp.tanh(x @ weights[0])
            if variant == "after":
                with jax.named_scope("ranking"):
                    x = x + jnp.sort(jax.lax.stop_gradient(x), axis=-1)
        with jax.named_scope("loop"):
            x, _ = jax.lax.scan(lambda carried, _: (jnp.tanh(carried @ weights[1]), None), x, None, length=2)
        return jnp.mean(x**2)

    @jax.jit
    def train(weights, x):
        loss, gradient = jax.value_and_grad(loss_of)(weights, x)
        return weights - 0.01 * gradient, loss

    weights = jax.random.normal(jax.random.key(0), (2, 256, 256)) / 16
    x = jax.random.normal(jax.random.key(1), (1024, 256))
    mesh = jax.sharding.Mesh(jax.devices(), ("data",))
    weights, x = jax.device_put((weights, x), tuple(jax.NamedSharding(mesh, spec) for spec in (jax.P(), jax.P("data"))))
    for _ in range(3):
        weights, loss = jax.block_until_ready(train(weights, x))
    with jax.profiler.trace(folder):
        for step in STEPS:
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                weights, loss = train(weights, x)
                loss.block_until_ready()


def pack(folder, target):
    """Without this machine's name, which is the last field of the protobuf and the name of each file."""
    host = socket.gethostname()
    with tarfile.open(target, "w:xz") as archive:
        for path in sorted(Path(folder).rglob(f"{host}.*")):
            content = path.read_bytes().removesuffix(bytes([0x22, len(host)]) + host.encode())
            member = tarfile.TarInfo(f"plugins/profile/session/host{path.name.removeprefix(host)}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


if __name__ == "__main__":
    if len(sys.argv) == 3:
        record(*sys.argv[1:])
    else:
        for name in ("before", "after", "two-devices"):
            with tempfile.TemporaryDirectory() as scratch:
                subprocess.run([sys.executable, __file__, name, scratch], check=True)
                pack(scratch, Path(sys.argv[1], f"{name}.tar.xz"))
