"""One gradient on a GPU, checked against the CPU's."""

import torch
from gradient import ours
from instances import gradient_problem
from timing import seconds, show

if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("  not measured: there is no GPU")
        raise SystemExit
    for size in ((716, 25, 128), (4000, 10, 64)):
        problem = gradient_problem(*size, seed=7)
        gradient, expected = ours(*problem, device="cuda"), ours(*problem)()
        torch.testing.assert_close(
            gradient().cpu(), expected, rtol=0, atol=1e-3 * expected.abs().max().item()
        )
        show(" x ".join(map(str, size)), *seconds(lambda step=gradient: (step(), torch.cuda.synchronize())))
