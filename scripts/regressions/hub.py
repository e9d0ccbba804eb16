"""Fine-tuning of a Hugging Face Llama, built from a small configuration."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from transformers import LlamaConfig, LlamaForCausalLM


@dataclass(frozen=True)
class Settings:
    layers: int = 2
    intermediate: int = 160
    vocabulary: int = 400
    batch: int = 3
    tokens: int = 112
    attention: str = "sdpa"
    attention_dropout: float = 0.0
    activation: str = "silu"
    recomputes: bool = False
    autocast: bool = False
    clips: bool = False


def build(settings: Settings) -> Callable[[], None]:
    configuration = LlamaConfig(
        vocab_size=settings.vocabulary,
        hidden_size=64,
        intermediate_size=settings.intermediate,
        num_hidden_layers=settings.layers,
        num_attention_heads=8,
        hidden_act=settings.activation,
        attention_dropout=settings.attention_dropout,
        attn_implementation=settings.attention,
        use_cache=False,
    )
    model = LlamaForCausalLM(configuration).train()
    if settings.recomputes:
        model.gradient_checkpointing_enable(gradient_checkpointing_kwargs={"use_reentrant": True})
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    def fine_tune() -> None:
        ids = torch.randint(settings.vocabulary, (settings.batch, settings.tokens))
        with torch.autocast("cpu", torch.bfloat16, enabled=settings.autocast):
            loss = model(input_ids=ids, labels=ids).loss
        loss.backward()
        if settings.clips:
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return fine_tune
