"""GPT-2 small with a key-value cache of fixed shape, so that the making of a token can be one CUDA graph."""

# mypy: disable-error-code="import-not-found,misc"
import torch
from torch import nn

LAYERS, HEADS, WIDTH, VOCABULARY, CONTEXT = 12, 12, 768, 50257, 256
HEAD_WIDTH = WIDTH // HEADS


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH)
        )
        self.keys = nn.Buffer(torch.zeros(HEADS, CONTEXT, HEAD_WIDTH))
        self.values = nn.Buffer(torch.zeros(HEADS, CONTEXT, HEAD_WIDTH))

    def forward(self, state: torch.Tensor, position: torch.Tensor, future: torch.Tensor) -> torch.Tensor:
        query, key, value = self.project(state).view(3, HEADS, 1, HEAD_WIDTH)
        self.keys.index_copy_(1, position, key)
        self.values.index_copy_(1, position, value)
        scores = (query @ self.keys.mT / HEAD_WIDTH**0.5).masked_fill(future, -torch.inf)
        state = state + self.merge((scores.softmax(-1) @ self.values).reshape(1, WIDTH))
        return state + self.feed(state)


class Decoder(nn.Module):
    """A call replaces `token` with the next. At the end of the context it starts over."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.norm = nn.LayerNorm(WIDTH)
        self.token = nn.Buffer(torch.zeros(1, dtype=torch.long))
        self.position = nn.Buffer(torch.zeros(1, dtype=torch.long))
        self.positions = nn.Buffer(torch.arange(CONTEXT))

    def forward(self) -> None:
        state, future = self.words(self.token) + self.places(self.position), self.positions > self.position
        for block in self.blocks:
            state = block(state, self.position, future)
        self.token.copy_((self.norm(state) @ self.words.weight.T).argmax(-1))
        self.position.add_(1).remainder_(CONTEXT)
