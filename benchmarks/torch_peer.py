"""The same networks, loss and optimiser in PyTorch. Its input is ready-made, which favours it."""

from collections.abc import Callable

import torch
from torch import nn

from rove_jax.config import Config
from rove_jax.forward.spelling import feature_count
from rove_jax.model.encoders import CNN_KERNELS, encoder_outputs
from rove_jax.training.data.corpus import BLOCK_WORDS


class Network(nn.Module):
    def __init__(self, config: Config, features: int) -> None:
        super().__init__()
        model = config.model
        width, layers = model.encoder_width, model.encoder_layers
        self.input = nn.Linear(features, model.input_width)
        self.output = nn.Linear(encoder_outputs(model), model.dim)
        self.dropout = nn.Dropout(model.dropout)
        self.encoder: nn.Module
        if model.encoder == "bisru":
            from sru import SRU

            self.encoder = SRU(
                model.input_width, width, layers, bidirectional=True, use_tanh=True, v1=True
            )
        elif model.encoder == "cnn":
            blocks = [
                (nn.Conv1d(width, width, size, padding="same"), nn.ReLU()) for size in CNN_KERNELS
            ]
            self.encoder = nn.Sequential(*(layer for block in blocks for layer in block))
        else:
            self.encoder = nn.LSTM(model.input_width, width, layers, bidirectional=True)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """(steps, rows, features) to (rows, steps, dim)."""
        x = self.dropout(self.input(features))
        if isinstance(self.encoder, nn.Sequential):
            x = self.encoder(x.permute(1, 2, 0)).permute(2, 0, 1)
        else:
            x = self.encoder(x)[0]
        return self.output(self.dropout(x)).transpose(0, 1)


def trainer(config: Config, autocast: bool, steps: int) -> Callable[[], float]:
    """A function that takes `steps` training steps."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model, train = config.model, config.train
    count = feature_count(model.alphabet_size, model.n_begin, model.n_end)
    network = Network(config, count).to(device)
    optimizer = torch.optim.Adam(network.parameters(), train.learning_rate, fused=True)
    features = (torch.rand(BLOCK_WORDS, train.batch_rows, count, device=device) < 0.03).float()
    position = torch.arange(BLOCK_WORDS, device=device)
    distance = (position[:, None] - position).abs()
    in_window = (distance > 0) & (distance <= train.window)

    def run() -> float:
        for _ in range(steps):
            with torch.autocast(device, torch.bfloat16, enabled=autocast):
                units = nn.functional.normalize(network(features), dim=-1)
                near = (torch.exp(-units @ units.transpose(1, 2)) * in_window).sum(-1)
                flat = units.flatten(0, 1)
                far = torch.exp(units @ flat[:: -(-len(flat) // train.negatives)].T).sum(-1)
                loss = (near.log() + far.log()).mean()
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), train.clip_norm)
            optimizer.step()
        return loss.item()

    return run
