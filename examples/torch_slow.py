"""Ways to keep a GPU waiting, for `gpudoctor trace -- python examples/torch_slow.py MODE`."""

import sys
import time

import torch


class Images(torch.utils.data.Dataset):
    def __len__(self):
        return 400

    def __getitem__(self, index):
        time.sleep(0.005)  # Stands for reading and decoding.
        return torch.ones(1024)


def loader(workers=0):
    weights = torch.ones(1024, 1024, device="cuda")
    for batch in torch.utils.data.DataLoader(Images(), batch_size=16, num_workers=workers):
        batch.cuda() @ weights


def workers():
    loader(workers=2)


def launches():
    values = torch.zeros(256, device="cuda")
    for _ in range(30_000):
        values = values * 0.5 + 1


def sync():
    values, total = torch.rand(10_000, device="cuda"), 0
    for value in values:
        doubled = value * 2
        total += doubled.item()


def pageable():
    batch = torch.ones(16 << 20)
    for _ in range(40):
        on_gpu = batch.cuda()
        on_gpu.sum()


def allocation():
    for _ in range(200):
        torch.zeros(64 << 20, device="cuda")
        torch.cuda.empty_cache()


def kernel():
    values = torch.rand(4096, 4096, device="cuda")
    for _ in range(100):
        values = torch.softmax(values @ values, 1)


if __name__ == "__main__":
    modes = (loader, workers, launches, sync, pageable, allocation, kernel)
    {mode.__name__: mode for mode in modes}[sys.argv[1]]()
    torch.cuda.synchronize()
