"""Why does a model give other logits after it was loaded on the meta device?

Run it with `tsr python examples/unwritten_buffer.py`.
"""

import torch
from torch import nn


class Positions(nn.Module):
    """Adds a wave to each token, so that the model can tell where it stands."""

    def __init__(self, width: int) -> None:
        super().__init__()
        # It follows from the width, so checkpoints leave it out.
        self.register_buffer("frequencies", 0.5 ** torch.arange(width), persistent=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        angles = torch.arange(len(tokens))[:, None] * self.frequencies
        return tokens + angles.cos()


def make_model() -> nn.Module:
    return nn.Sequential(nn.Embedding(10, 8), Positions(8), nn.Linear(8, 10))


trained = make_model()

# The usual way to load a large model without initializing it first.
with torch.device("meta"):
    loaded = make_model()
loaded.to_empty(device="cpu")
print(loaded.load_state_dict(trained.state_dict()))

# Nothing raises, and the logits look like any others.
ids = torch.arange(5)
print("same logits:", torch.equal(loaded(ids), trained(ids)))

# The remedy is to compute the buffer again. This part has no finding.
loaded[1] = Positions(8)
print("same logits, once mended:", torch.equal(loaded(ids), trained(ids)))
