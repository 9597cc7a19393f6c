"""Time the inner loops beside plain forms and peers. Needs the peers' environment.

python benchmarks/inner_loops.py
"""

import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from basicts.models.STID import STID, STIDConfig
from pysdkit import MEMD
from timing import matrix_rate, seconds
from torch.utils.flop_counter import FlopCounterMode

import roadcast
from roadcast.anchors.memd import hammersley_directions
from roadcast.scoring.metrics import Errors
from roadcast.scoring.significance import compare
from roadcast.training.devices import Processes, has_bfloat16
from roadcast.training.steps import Stepper

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import plain_fgdir
from plain_networks import PlainTcn
from support import some_issues, untrained

PRECISIONS = ["bfloat16", "float32"] if has_bfloat16(torch.device("cpu")) else ["float32"]


def our_step(name, network, stage=0, **changes):
    """One whole step of the shared loop, and what a peer needs to take the same step."""
    settings = {"dropout": 0} if name == "stid" else {}  # as its peer has none
    model, windows = untrained(
        name, network, "open" if name == "anchornet" else "window", **settings
    )
    stage = replace(model.train().recipe(len(network))[stage], **changes)
    model.requires_grad_(False)
    for parameter in stage.parameters:
        parameter.requires_grad_(True)
    issues = some_issues(network, stage.batch_size)
    stepper = Stepper(stage, windows, issues, Processes())
    return lambda: stepper(0, issues), model, windows.batch(issues), windows.targets(issues)


def plain_step(parameters, loss):
    adam = torch.optim.Adam(parameters, 0)

    def step():
        adam.zero_grad()
        loss().backward()
        adam.step()

    return step


def basicts_stid(sensors, slots_per_day):
    calendar = {"if_time_in_day": True, "if_day_in_week": True, "num_time_in_day": slots_per_day}
    return STID(
        STIDConfig(input_len=12, output_len=12, num_features=sensors, num_layers=3, **calendar)
    )


def stid_peer(model, batch):
    """basicts's STID holding our weights, as a function that gives our layout."""
    peer = basicts_stid(model.setup.sensors, 288)
    ours = [
        model.history,
        *(x for pair in zip(model.inner, model.outer, strict=True) for x in pair),
    ]
    linears = [module for module in peer.modules() if isinstance(module, torch.nn.Linear)]
    for linear, dense in zip(linears, [*ours, model.head], strict=True):
        linear.weight.data, linear.bias.data = (
            dense.weight.data.clone(),
            dense.bias.data[:, 0].clone(),
        )
    peer.spatial_emb.data = model.sensor_embedding.data.clone()
    peer.time_in_day_emb.data, peer.day_in_week_emb.data = (
        model.time_of_day.data,
        model.weekday.data,
    )
    times = torch.stack(
        [(batch.past.slot_of_day.T + 0.5) / 288, (batch.past.weekday.T + 0.5) / 7], -1
    )
    inputs = model.filled(batch).transpose(0, 1).contiguous()
    return peer, lambda: peer(inputs, times).transpose(0, 1)


def tcn_peer(model, batch):
    peer, features = PlainTcn(model.stack), model.with_time_of_day(model.de_meaned(batch), batch)
    return peer, lambda: peer(features)


def against_peer(name, network, peer_of):
    _, model, batch, targets = our_step(name, network)
    peer, forward = peer_of(model, batch)
    peer.eval()
    apart = (model.eval().residual(batch) - forward()).abs().max()
    model.train(), peer.train()
    theirs = seconds(plain_step(peer.parameters(), lambda: targets.mae(forward())), 10, 3)
    print(f"{name}: outputs differ from its peer's by {apart:.0e}")
    for precision in PRECISIONS:
        ours = seconds(our_step(name, network, low_precision=precision == "bfloat16")[0], 20, 5)
        print(f"{name}, {precision}: {1e3 * ours:.1f} ms a step, {theirs / ours:.1f}x its peer")


def fgdir(network):
    ours = [seconds(our_step("st-fgdir", network, stage)[0], 10, 3) for stage in range(4)]
    _, model, batch, targets = our_step("st-fgdir", network, 3)
    joint = plain_step(
        model.parameters(), lambda: plain_fgdir.stage_losses(model, batch, [batch] * 2, targets)[3]
    )
    steps = ", ".join(f"{1e3 * each:.0f}" for each in ours)
    print(f"st-fgdir: {steps} ms by stage; joint {seconds(joint) / ours[3]:.1f}x the plain form")


def anchornet(network):
    print(f"Matrix rate: {(most := matrix_rate()):.0f} GFLOP/s in float32")
    for precision in PRECISIONS:
        step, *_ = our_step("anchornet", network, low_precision=precision == "bfloat16")
        with FlopCounterMode(display=False) as counter:
            step()
        rate = counter.get_total_flops() / seconds(step, 200, 20) / 1e9
        print(f"anchornet, {precision}: {rate:.0f} GFLOP/s, {rate / most:.0%} of float32's rate")


def memd():
    network = roadcast.read("pems08")
    windows = np.lib.stride_tricks.sliding_window_view(network.readings, 12, 0).swapaxes(1, 2)
    roadcast.decompose(windows[:4])
    spent = seconds(lambda: roadcast.decompose(windows), 1, 0)
    print(f"MEMD: {len(windows):,} windows in {spent:.1f} s")

    # The peer's own directions find no mode in these windows, and it refuses over 16 sensors.
    peer, sample = MEMD(n_dir=64), windows[::1800].astype(float)
    directions = hammersley_directions(64, windows.shape[2])
    centred = sample - sample.mean(axis=1, keepdims=True)
    with patch.multiple(
        MEMD.__module__,
        _check_multivariate_signal=lambda signal: signal,
        unit_direction=lambda sequence, index, sensors: directions[index],
    ):
        found = []
        theirs = seconds(
            lambda: found.extend(len(peer.fit_transform(x.T)) - 1 for x in centred), 1, 0
        )
    many = windows[::9]
    together = seconds(lambda: roadcast.decompose(many, 64), 1, 0) / len(many)
    print(
        f"MEMD at 64 directions: {theirs / len(sample) / together:,.0f}x PySDKit's rate "
        f"({theirs / len(sample):.2f} s a window, {np.mean(found):.1f} modes)"
    )
    recent = network.since(network.times[-3 * 288])
    model = roadcast.fit(recent, "memd-rnn", settings={"epochs": 0.1})
    print(f"memd-rnn, live: {1e3 * seconds(lambda: model.forecast(recent), 20):.1f} ms")


def bootstrap():
    truth = np.random.default_rng(0).random((6850, 12, 5), np.float32)
    first, second = Errors.of(truth / 2, truth), Errors.of(1 - truth, truth)
    print(f"Bootstrap at METR-LA's size: {seconds(lambda: compare(first, second)):.2f} s")


def main():
    network = roadcast.read("metr-la")
    anchornet(network)
    against_peer("stid", network, stid_peer)
    against_peer("res-tcn", network, tcn_peer)
    fgdir(network)
    memd()
    bootstrap()


if __name__ == "__main__":
    main()
