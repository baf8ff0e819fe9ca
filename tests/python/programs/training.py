"""Two steps of a small transformer. An argument plants a change."""

import sys

import torch
from torch import nn

torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(16, 2, 32, dropout=0.0, batch_first=True)
encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
model = nn.Sequential(nn.Embedding(20, 16), encoder, nn.Linear(16, 20))
optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3 if "rate" in sys.argv else 1e-3)
if "activation" in sys.argv:
    encoder.layers[1].activation = nn.functional.gelu
if "order" in sys.argv:
    encoder.layers[0].linear1.register_forward_hook(lambda *call: call[2].flip(-1))

ids = torch.randint(20, (2, 6))
for _ in range(2):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(ids).flatten(0, 1), ids.flatten()).backward()
    optimizer.step()
if "ending" in sys.argv:
    model[2].weight.detach().clamp_(-0.1, 0.1)
