"""ST-FGDIR's equations written plainly: one view at a time, sensors before channels."""

import math

import torch
from torch.nn.functional import smooth_l1_loss


def linear(layer, x):
    return x @ layer.weight.T + (0 if layer.bias is None else layer.bias[:, 0])


def adjacency(setup):
    weights = torch.tensor(setup.graph.toarray())
    weights = torch.maximum(weights, weights.T) / weights.max() + torch.eye(setup.sensors)
    return weights / weights.sum(1, keepdim=True)


def encode(model, values, mask, known):
    """Equations 7 and 8."""
    gru, mix, width = model.net.encoder, adjacency(model.setup), model.config.width
    own_input, mixed_input = gru.from_input.weight.chunk(2, 1)
    own_sensor, mixed_sensor = gru.from_sensor.weight.chunk(2, 1)
    own_state, mixed_state = torch.cat([gru.gates.weight, gru.candidate.weight]).chunk(2, 1)
    own = torch.cat([own_input, own_sensor, own_state], 1)
    mixed = torch.cat([mixed_input, mixed_sensor, mixed_state], 1)

    def convolve(u, state):
        both = torch.cat([u, state], -1)
        return both @ own.T + (mix @ both) @ mixed.T + gru.from_sensor.bias[:, 0]

    state = torch.zeros(*values.shape[1:], width)
    for t in range(12):
        day = 2 * math.pi * known.slot_of_day[t, :, None] / model.setup.slots_per_day
        week = 2 * math.pi * known.weekday[t, :, None] / 7
        scalars = values[t], mask[t], day.sin(), day.cos(), week.sin(), week.cos()
        u = torch.stack(torch.broadcast_tensors(*scalars), -1)
        u = torch.cat([u, gru.sensor_embedding.expand(len(u), -1, -1)], -1)
        reset, update, _ = convolve(u, state).sigmoid().chunk(3, -1)
        state = update * state + (1 - update) * convolve(u, reset * state)[..., 2 * width :].tanh()
    return state


def decode(decoder, features, model, known):
    """Equation 17, as (output, step, window, sensor)."""
    features, steps = linear(decoder.from_evidence, linear(decoder.project, features).relu()), []
    for step, slot in enumerate(known.slot_of_day):
        day = 2 * math.pi * slot[:, None] / model.setup.slots_per_day
        hidden = features + linear(decoder.from_time, torch.stack([day.sin(), day.cos()], -1))
        steps.append(hidden.relu() @ decoder.weight[step].T + decoder.bias[step, :, 0])
    return torch.stack(steps).permute(3, 0, 1, 2)


def skipped(offset, lean, last, usual):
    lean = (4 * lean).sigmoid()
    return offset + lean * last + (1 - lean) * usual


def decode_in_turn(decoder, features, model, known, last, usual):
    """The autoregressive graph decoder, as (step, window, sensor)."""
    mix, state, steps = adjacency(model.setup), linear(decoder.project, features).tanh(), [last]
    for step, slot in enumerate(known.slot_of_day):
        day = 2 * math.pi * slot[:, None] / model.setup.slots_per_day
        u = torch.stack(
            torch.broadcast_tensors(steps[-1], steps[-1] @ mix.T, day.sin(), day.cos()), -1
        )
        gates = linear(decoder.gates, torch.cat([u, state, mix @ state], -1))
        reset, update = (gates + decoder.gate_bias[:, 0]).sigmoid().chunk(2, -1)
        proposal = linear(
            decoder.candidate, torch.cat([u, reset * state, mix @ (reset * state)], -1)
        )
        state = update * state + (1 - update) * (proposal + decoder.candidate_bias[:, 0]).tanh()
        decoded = state @ decoder.weight[step].T + decoder.bias[step, :, 0]
        steps.append(skipped(*decoded.unbind(-1), last, usual[step]))
    return torch.stack(steps[1:])


def forward(model, batch, view):
    """Equations 2, 3 and 9 to 20, for one view of a batch."""
    net, mix, mask = model.net, adjacency(model.setup), view.observed
    anchor = net.anchors(batch.past)
    values = torch.where(batch.observed > 0, view.readings, net.anchors.median)
    hc = encode(model, values, mask, batch.past)
    ha = encode(model, anchor.mean, torch.ones_like(mask), batch.past)
    paired = [hc, ha, hc - ha, (hc - ha).abs()]

    pointwise = (values - anchor.mean).abs() / anchor.mad.clamp(min=1e-3)
    raw = ((mask * pointwise).sum(0) / mask.sum(0).clamp(min=1))[..., None]
    spatial = (raw - mix @ raw).abs()
    reliability = torch.stack([mask, anchor.mad, anchor.std, anchor.support.log1p()], -1).mean(0)

    book = net.prototypes.codebook
    qc, qa = linear(net.prototypes.query, hc), linear(net.prototypes.query, ha)
    ac, aa = ((q @ book.T / math.sqrt(8)).softmax(-1) for q in (qc, qa))
    entropies = [-(a * a.clamp(min=1e-8).log()).sum(-1, True) / math.log(8) for a in (ac, aa)]
    proto = torch.einsum("bnm,mk,bnk->bn", ac, torch.cdist(book, book, p=1), aa)[..., None]
    evidence = [*paired, ac @ book, aa @ book, proto.log1p(), *entropies]
    evidence = torch.cat([*evidence, raw.log1p(), spatial.log1p(), reliability], -1)

    features = torch.cat([*paired, mix @ hc, reliability, raw.log1p()], -1)
    last = anchor.mean[-1]
    for t in range(12):
        last = torch.where(mask[t] > 0, values[t], last)
    usual = net.anchors(batch.future).mean
    if model.config.decoder == "recurrent":
        stable = decode_in_turn(net.stable, features, model, batch.future, last, usual)
    else:
        stable = skipped(*decode(net.stable, features, model, batch.future), last, usual)
    return {
        "stable": stable,
        "residual": decode(net.correction, evidence, model, batch.future)[0],
        "gate": linear(net.router[2], linear(net.router[0], evidence).relu())[..., 0].sigmoid(),
        "pairs": [(qc, ac @ book), (qa, aa @ book)],
        "proto": proto,
        "raw": raw,
    }


def stage_losses(model, batch, perturbed, targets):
    """Equations 18 to 30, with Table 2's constants. `detach` is the paper's sg."""
    y, valid = targets.values, targets.observed
    clean, others = forward(model, batch, batch), [forward(model, batch, x) for x in perturbed]
    stable, residual, gate = clean["stable"], clean["residual"], clean["gate"]

    def ml1(forecast, truth):
        return (valid * (forecast - truth).abs()).sum() / valid.sum()

    def error(forecast):
        return (valid * (forecast - y).abs()).sum(0) / valid.sum(0).clamp(min=1)

    m = (valid.sum(0) > 0).float()
    q = ((error(stable) - error(stable + residual)) / 0.25).sigmoid().detach()
    route = -(m * (q * gate.log() + (1 - q) * (1 - gate).log())).sum() / m.sum()
    dev = smooth_l1_loss(clean["proto"].log1p(), clean["raw"].detach().log1p())
    code = sum(smooth_l1_loss(v, query.detach()) for query, v in clean["pairs"])
    commitment = sum(smooth_l1_loss(query, v.detach()) for query, v in clean["pairs"])
    unit = [p / p.norm() for p in model.net.prototypes.codebook]
    diversity = sum((a @ b - 0.2).relu() for a in unit for b in unit if a is not b) / 56
    proto = code + 0.25 * commitment + 0.05 * diversity
    weight = (1 - q) * m
    risks = (
        torch.stack([(weight * error(x["stable"])).sum() for x in [clean, *others]]) / weight.sum()
    )
    srex = risks.mean() + 0.1 * ((risks - risks.mean()) ** 2).mean()
    false = sum((x["gate"] - gate.detach()).relu().mean() for x in others) / 2

    first = 0.2 * ml1(stable, y)
    second = 0.2 * ml1(residual, y - stable.detach()) + 0.01 * proto + 0.01 * dev
    joint = ml1(stable + gate * residual, y) + first + second + 0.1 * route
    return first, second, 0.1 * route, joint + 0.05 * srex + 0.02 * false
