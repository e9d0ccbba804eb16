"""A small convolutional network, fed by a DataLoader and marked with ranges."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.profiler import record_function
from torch.utils.data import DataLoader, Dataset


@dataclass(frozen=True)
class Settings:
    side: int = 28
    batch: int = 12
    kernel: int = 3
    blurs: bool = False
    seconds_per_item: float = 0.0002
    activation: str = "ReLU"
    norm: str = "batch"
    optimizer: str = "SGD"
    frozen: bool = False
    consistency_loss: bool = False
    contrastive_loss: bool = False
    validates: bool = False
    finds_anomalies: bool = False


def blur(image: Tensor) -> Tensor:
    for _ in range(6):
        image = functional.avg_pool2d(image, 7, stride=1, padding=3)
    return image


class Pictures(Dataset[tuple[Tensor, int]]):
    def __init__(self, settings: Settings) -> None:
        self.settings, self.pictures = settings, torch.rand(64, 3, settings.side, settings.side)

    def __len__(self) -> int:
        return 10_000

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        time.sleep(self.settings.seconds_per_item)
        image = self.pictures[index % 64].flip(-1)
        return blur(image) if self.settings.blurs else image, index % 10


class Stage(nn.Module):
    def __init__(self, settings: Settings, inputs: int, outputs: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, settings.kernel, padding=settings.kernel // 2)
        self.norm = nn.BatchNorm2d(outputs) if settings.norm == "batch" else nn.LocalResponseNorm(5)
        self.activation = getattr(nn, settings.activation)()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.norm(self.convolution(x)))


class Classifier(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.backbone = nn.Sequential(Stage(settings, 3, 16), Stage(settings, 16, 24), Stage(settings, 24, 24))
        self.backbone.requires_grad_(not settings.frozen)
        self.head = nn.Sequential(nn.Linear(24 * 16, 2000), nn.ReLU(), nn.Linear(2000, 10))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(functional.adaptive_avg_pool2d(self.backbone(images), 4).flatten(1))


def contrastive_term(logits: Tensor) -> Tensor:
    anchors = logits.repeat(50, 1)
    return (anchors[:, None] - anchors[None]).square().sum(-1).neg().logsumexp(-1).mean()


def validate(model: nn.Module, images: Tensor) -> None:
    with torch.no_grad():
        for _ in range(3):
            model(images).argmax(-1)


def build(settings: Settings) -> Callable[[], None]:
    model = Classifier(settings)
    optimizer = getattr(torch.optim, settings.optimizer)([p for p in model.parameters() if p.requires_grad], lr=1e-3)
    batches = iter(DataLoader(Pictures(settings), batch_size=settings.batch))
    torch.autograd.set_detect_anomaly(settings.finds_anomalies)

    def iteration() -> None:
        images, targets = next(batches)
        with record_function("forward"):
            logits = model(images)
        with record_function("loss"):
            loss = functional.cross_entropy(logits, targets)
            if settings.consistency_loss:
                loss = loss + functional.mse_loss(logits, model(images.flip(-2)))
            if settings.contrastive_loss:
                loss = loss + 0.01 * contrastive_term(logits)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if settings.validates:
            validate(model, images)

    return iteration
