"""Two DistributedDataParallel ranks on ascops train as one process does on PyTorch."""

import os
import sys
from datetime import timedelta

import ascops.torch
import torch
import torch.distributed as dist

from examples import train

RANKS = 2


def trained(wrap, share):
    torch.manual_seed(0)
    model = train.Net(8)
    wrapped, optimizer = wrap(model), torch.optim.SGD(model.parameters(), 0.2, momentum=0.9)
    for step in range(5):
        optimizer.zero_grad()
        train.loss_of(wrapped, *(x[share] for x in train.batch(step, 8, 16))).backward()
        optimizer.step()
    return model.state_dict()


def run_rank(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    place = f"file://{folder}/store"
    dist.init_process_group("gloo", place, timedelta(seconds=60), RANKS, rank)
    with ascops.torch.enabled(always=True):
        weights = trained(torch.nn.parallel.DistributedDataParallel, slice(rank, None, RANKS))
    torch.save((weights, sorted(train.families_run())), folder / f"{rank}.pt")
    dist.destroy_process_group()


def test_two_ranks_train_to_the_weights_of_one_process(tmp_path):
    torch.multiprocessing.spawn(run_rank, (tmp_path,), RANKS)
    (first, families), (second, _) = (torch.load(tmp_path / f"{r}.pt") for r in range(RANKS))
    assert set(families) == train.FAMILIES
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, trained(lambda model: model, slice(None)))
