"""The layers of one member of the day network."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, softplus

from roadcast.anchors.diary import HOURS
from roadcast.models.days.almanac import DAYS_AHEAD, RECENT_DAYS
from roadcast.models.days.features import DayBatch
from roadcast.models.days.samples import HOLIDAYS, SOURCES
from roadcast.models.days.summary import SUMMARY_FEATURES
from roadcast.models.days.tokens import GUESSES, PLANES, QUIET, SOURCE_FEATURES, TARGET_FEATURES
from roadcast.models.days.usual import LEAST_LEVEL
from roadcast.models.layers import Dense
from roadcast.windows.batch import Prediction

TARGETS = DAYS_AHEAD + 2  # with yesterday and today
READING_HEADS = 4
KEY_WIDTH = 8
HOUR_CHANNELS = 8
ERROR_SPANS = (1, 2, 4, 10, 24)  # hours before the issue time
NEVER = -1e4
BIAS_SCALE = 4.0  # attention biases are stored smaller, so that they learn faster


@dataclass(frozen=True)
class DayConfig:
    width: int = 96
    layers: int = 2
    anchors: int = 4
    hour_width: int = 40
    members: int = 2


class Member(nn.Module):
    """Each target day reads the source days, mixes them into anchors, and corrects each hour.

    Target days never see one another, so asking for more of them changes none.
    """

    def __init__(self, config: DayConfig) -> None:
        super().__init__()
        width = config.width
        self.read_source = nn.Linear(SOURCE_FEATURES, width, bias=False)
        self.age = nn.Parameter(0.1 * torch.randn(SOURCES, width))
        self.encode = nn.Linear(width, width)
        self.read_target = nn.Linear(TARGET_FEATURES, width, bias=False)
        self.read_summary = nn.Linear(SUMMARY_FEATURES, width, bias=False)
        self.lead = nn.Parameter(0.1 * torch.randn(TARGETS, width))
        self.layers = nn.ModuleList(_Reading(width) for _ in range(config.layers))
        self.norm = nn.LayerNorm(width)
        self.mixture = _Mixture(config)
        self.correction = _HourlyCorrection(config)

    def matrices(self) -> list[nn.Parameter]:
        """The hidden layers' weights, which Muon trains."""
        linear = (x for x in (self.encode, *self.layers.modules()) if isinstance(x, nn.Linear))
        return [weight for layer in linear for weight in layer.parameters() if weight.ndim == 2]

    def forward(self, batch: DayBatch) -> Prediction:
        """Values are (sample, target day, hour), as multiples of the sample's scale."""
        sources = self.encode((self.read_source(batch.source_features) + self.age).relu_())
        targets = self.read_target(batch.target_features) + self.lead[batch.ahead + 1]
        targets = targets + self.read_summary(batch.summary)[:, None]
        unseen = NEVER * (1 - batch.seen.amax(2))[:, None, None]
        keys = _by_head(sources, READING_HEADS).contiguous()
        for layer in self.layers:
            targets = layer(targets, keys, batch.ahead, unseen)
        targets = self.norm(targets)
        anchors, support = self.mixture(targets, sources, batch, unseen)
        prediction: Prediction = self.correction(targets, anchors, support, batch)
        return prediction


class _Reading(nn.Module):
    """Attention of target days over source days, which serve as both keys and values."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.bias = nn.LayerNorm(width), _starting_bias(READING_HEADS)
        self.query, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.refine = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.ReLU(), nn.Linear(3 * width, width)
        )

    def forward(self, targets: Tensor, keys: Tensor, ahead: Tensor, unseen: Tensor) -> Tensor:
        queries = _by_head(self.query(self.norm(targets)), READING_HEADS)
        logits = queries @ keys.mT * keys.shape[-1] ** -0.5 + _bias_at(self.bias, ahead) + unseen
        targets = targets + self.output((logits.softmax(-1) @ keys).transpose(1, 2).flatten(2))
        refined: Tensor = targets + self.refine(targets)
        return refined


class _Mixture(nn.Module):
    """Several anchors for each target day: weighted means of source days, each rescaled."""

    too_late: Tensor

    def __init__(self, config: DayConfig) -> None:
        super().__init__()
        self.heads = heads = config.anchors
        self.query = nn.Linear(config.width, heads * KEY_WIDTH)
        self.key = nn.Linear(config.width, heads * KEY_WIDTH, bias=False)
        self.gain = nn.Linear(config.width, 2 * heads)
        nn.init.zeros_(self.gain.weight)
        nn.init.zeros_(self.gain.bias)
        self.bias = _starting_bias(heads)
        self.same_kind = nn.Parameter(torch.full((heads, 1, 1), 1.0))
        self.register_buffer("too_late", NEVER * (_days_between() <= 0), persistent=False)

    def forward(
        self, targets: Tensor, sources: Tensor, batch: DayBatch, unseen: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The anchors, and the share of their weight that was seen: (anchor, sample, day, hour)."""
        queries = _by_head(self.query(targets), self.heads)
        logits = queries @ _by_head(self.key(sources), self.heads).mT / 4
        same_kind = batch.target_rests[:, None, :, None] == batch.source_rests[:, None, None]
        barred = self.too_late[batch.ahead + 1][:, None] + unseen
        logits = logits + _bias_at(self.bias, batch.ahead) + BIAS_SCALE * self.same_kind * same_kind
        offset, undone = self.gain(sources).mT.chunk(2, dim=1)
        # A day from before a change of level is still of use, once its own level is undone.
        gain = (0.3 * offset - (undone + 1).sigmoid() * batch.source_ratios[:, None]).clamp(-6, 6)
        weights = (logits + barred).softmax(-1)
        total = (weights * gain.exp()[:, :, None]).flatten(1, 2) @ batch.sources
        support = weights.flatten(1, 2) @ batch.seen
        total, support = (
            x.unflatten(1, (self.heads, -1)).transpose(0, 1) for x in (total, support)
        )
        return (total + 1e-3 * batch.usual) / (support + 1e-3), support


class _HourlyCorrection(nn.Module):
    """For each hour: which anchor to believe, how far the latest errors carry, and the interval."""

    def __init__(self, config: DayConfig) -> None:
        super().__init__()
        self.candidates = config.anchors + GUESSES + 2
        features = HOUR_CHANNELS + self.candidates + 3 * len(ERROR_SPANS) + PLANES - GUESSES + 5
        self.hours = nn.Linear(config.width, HOUR_CHANNELS * HOURS)
        self.hidden = Dense(features, config.hour_width)
        self.head = Dense(config.hour_width, self.candidates + 3)
        nn.init.zeros_(self.head.weight)
        prior = [0.0] * config.anchors + [-1.0, -2.0, -2.0, -1.0, -2.0, -5.0] + [0.0] * 3
        self.head.bias = nn.Parameter(torch.tensor(prior)[:, None])

    def forward(
        self, targets: Tensor, anchors: Tensor, support: Tensor, batch: DayBatch
    ) -> Prediction:
        planes = batch.planes.movedim(2, 0)
        guesses, spread, contrasts = planes[:GUESSES], planes[GUESSES], planes[GUESSES + 1 :]
        mean = anchors.mean(0)
        level = mean.detach().mean(2, keepdim=True) + LEAST_LEVEL
        floor = mean.detach() + QUIET * level
        around = pad(mean, (1, 1), mode="replicate")
        smoothed = (around[..., :-2] + mean + around[..., 2:]) / 3
        last = batch.last_value[:, None, None].expand_as(mean)
        candidates = torch.cat([anchors, guesses, torch.stack([smoothed, last])])

        hour = torch.arange(HOURS) - batch.last_hour[:, None, None]
        lead = (batch.ahead[..., None] * HOURS + hour).clamp(min=1)
        nearness = lead.rsqrt()
        errors = _latest_errors(mean.detach(), batch)[..., None, None]
        fixed = candidates.detach()
        restlessness = (4 * spread / floor).clamp(max=4)
        today, seen_today = (each[:, RECENT_DAYS - 1, None] for each in (batch.sources, batch.seen))
        same_hour_today = (4 * (today - mean.detach()) / floor).clamp(-4, 4) * seen_today
        features = [
            self.hours(targets).unflatten(2, (HOUR_CHANNELS, HOURS)).permute(2, 0, 1, 3),
            8 * (fixed - mean.detach()) / (fixed + floor),
            errors.expand(-1, *mean.shape),
            errors * nearness,
            errors * (2 / lead),
            3 * contrasts,
            torch.stack([nearness, 2 / lead, support.mean(0)]),
            torch.stack([restlessness, (floor / level).log(), same_hour_today]),
        ]
        hidden = self.hidden(torch.cat(features)).relu()
        choice, gain, reach = self.head(hidden).split([self.candidates, 1, 2])
        forecast = (candidates * choice.softmax(0)).sum(0) * (0.3 * gain[0]).clamp(-4, 4).exp()
        return Prediction(forecast, softplus(2 * reach) * (0.15 * floor + 0.3 * spread))


def _latest_errors(anchor: Tensor, batch: DayBatch) -> Tensor:
    """(span, sample): how far the last few hours' readings were from the anchor."""
    hours = HOURS + batch.last_hour[:, None] - torch.arange(HOURS)
    two_days = slice(RECENT_DAYS - 2, RECENT_DAYS)
    actual, seen = (x[:, two_days].flatten(1).gather(1, hours) for x in (batch.sources, batch.seen))
    expected = anchor[:, :2].flatten(1).gather(1, hours) * seen
    quiet = QUIET * (anchor[:, 0].mean(1, keepdim=True) + LEAST_LEVEL)
    ratios = (actual.cumsum(1) + quiet) / (expected.cumsum(1) + quiet)
    return (4 * ratios[:, [span - 1 for span in ERROR_SPANS]].log()).asinh().T


def _days_between() -> Tensor:
    """(target, source): how long before each target day each source day lies, roughly if old."""
    weeks = [torch.arange(7) - 6 - 7 * age for age in (8, 14)]
    source = torch.cat([torch.arange(1 - RECENT_DAYS, 1), *weeks, torch.full((HOLIDAYS,), -99)])
    return torch.arange(-1, TARGETS - 1)[:, None] - source


def _starting_bias(heads: int) -> nn.Parameter:
    """(target, head, source). Heads start from "the same weekday" through to "the latest days"."""
    between = _days_between()[:, None]
    weekday_bonus = torch.linspace(4, 0, heads)[:, None]
    memory_days = torch.logspace(1.7, 0.5, heads)[:, None]
    return nn.Parameter(((between % 7 == 0) * weekday_bonus - between / memory_days) / BIAS_SCALE)


def _bias_at(bias: Tensor, ahead: Tensor) -> Tensor:
    chosen = (BIAS_SCALE * bias).index_select(0, ahead.flatten() + 1)
    return torch.unflatten(chosen, 0, ahead.shape).transpose(1, 2)


def _by_head(values: Tensor, heads: int) -> Tensor:
    """(sample, day, channel) as (sample, head, day, channel)."""
    return torch.unflatten(values, 2, (heads, -1)).transpose(1, 2)
