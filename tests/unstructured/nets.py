"""Small networks in double precision."""

import pytest

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional


def seeded(build, seed=0):
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return build().double()


def normal(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def mlp(activation=nn.Tanh, outputs=3):
    return seeded(
        lambda: nn.Sequential(
            nn.Linear(5, 8), activation(), nn.Linear(8, 8), activation(), nn.Linear(8, outputs)
        )
    )


class Function(nn.Module):
    """A layer, or a module with these `layers`, from a function of the module and its input."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, x):
        return self.function(self, x)


def around(function, width=8):
    """A linear layer to eight numbers, the function as layer '1', and a linear layer."""
    middle = function if isinstance(function, nn.Module) else Function(lambda _, h: function(h))
    return seeded(lambda: nn.Sequential(nn.Linear(5, 8), middle, nn.Linear(width, 2)))


def residual():
    """As in ResNet: overlapping pools, one in-place ReLU used throughout, and an in-place skip."""

    def forward(m, x):
        x = m.pool(m.relu(m.norm(m.stem(x))))
        out = m.second(m.relu(m.first(x)))
        out += x
        return m.head(m.drop(m.relu(out).mean(dim=(2, 3))))

    return seeded(
        lambda: Function(
            forward,
            stem=nn.Conv2d(3, 4, 3, padding=1),
            norm=nn.BatchNorm2d(4),
            relu=nn.ReLU(inplace=True),
            pool=nn.MaxPool2d(3, 2, 1),
            first=nn.Conv2d(4, 4, 3, padding=1),
            second=nn.Conv2d(4, 4, 3, padding=1),
            drop=nn.Dropout(0.5),
            head=nn.Linear(4, 3),
        )
    )
