"""Stream races in PyTorch: gpudoctor triage -- python3 examples/torch_streams.py wait|record|copy|matmul [fixed]"""

import sys

import torch

case, fixed = sys.argv[1], len(sys.argv) > 2
main, side = torch.cuda.current_stream(), torch.cuda.Stream()
x = torch.ones(2048, 2048, device="cuda", dtype=torch.bfloat16)
side.wait_stream(main)

if case == "wait":
    with torch.cuda.stream(side):
        y = x * 2
    if fixed:
        main.wait_stream(side)
    print(y.float().mean().item())
elif case == "record":
    with torch.cuda.stream(side):
        y = x * 2
    if fixed:
        x.record_stream(side)
    del x  # The pool gives its memory to the next tensor of the main stream.
    z = torch.zeros_like(y)
    torch.cuda.synchronize()
    print(y.float().mean().item())
elif case == "copy":
    y = (x * 2).float().to("cpu", non_blocking=True)
    if fixed:
        main.synchronize()
    print(y[-1, -1].item())
elif case == "matmul":
    with torch.cuda.stream(side):
        y = x @ x
    if fixed:
        main.wait_stream(side)
    print(y.float().mean().item())
