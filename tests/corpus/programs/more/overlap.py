"""A matrix product reads what another stream has yet to write. cuBLAS's reads are not seen, only its result."""

import sys

import torch

main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.ones(1024, 1024, device="cuda", dtype=torch.bfloat16)
print((x @ x).float().mean().item())
x.fill_(1)
torch.cuda._sleep(1)
torch.cuda.synchronize()
with torch.cuda.stream(side):
    torch.cuda._sleep(500_000_000)
    x.fill_(2)
if len(sys.argv) > 1:
    main.wait_stream(side)
print((x @ x).float().mean().item())
