"""Which differences between two runs' output count."""

import pytest

from gpudoctor.jobs.output_lines import changed_lines, steady_lines


def changes(one, other):
    return changed_lines(steady_lines(one, [4242]), steady_lines(other, [5151]))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("kernel took 0.31 ms", "kernel took 112.4 ms"),
        ("Elapsed: 0.0031", "Elapsed: 1.93"),
        ("Time (ms) = 4.1, Size = 12", "Time (ms) = 410.7, Size = 12"),
        ("Performance= 3521.2 GFlop/s, 1.5e9 items/s, 12.3x", "Performance= 35.2 GFlop/s, 2e7 items/s, 0.1x"),
        ("step 3 loss 2.31 (17ms)", "step 3 loss 2.31 (1900ms)"),
        ("two streams (ms): 20.1", "two streams (ms): 11.3"),
        ("GB/s: 100.5", "GB/s: 3.5"),
        ("Time with 4 streams: 1.9", "Time with 4 streams: 7.5"),
        ("buffer at 0x7f3a2c000000", "buffer at 0x7fe810000200"),
        ("worker 4242 started", "worker 5151 started"),
        ("[pid 17] ready", "[pid 23] ready"),
        ("2026-01-05 10:00:01,123 INFO done 7", "2026-01-06 11:30:09,456 INFO done 7"),
        ("W0105 10:00:01.123 77 log.py:3] ok", "W0106 10:00:09.999 81 log.py:3] ok"),
        (
            " 40%|████      | 4/10 [00:01<00:02]\r100%|██████████| 10/10",
            "100%|██████████| 10/10 [00:09<00:00]",
        ),
        ("3/10\r10/10\n", "7/10\r9/10\r10/10\n"),
        ("wrote /tmp/run_8/out1", "wrote /tmp/run_9/out2"),
        ("run 3f2a9c1d-0000-4000-8000-123456789abc", "run 11111111-2222-4333-8444-555555555555"),
        ("free memory: 80123 of 81559", "free memory: 77001 of 81559"),
        ("size   ms\n-----\n1024  0.5\n2048  0.9", "size   ms\n-----\n1024  51.5\n2048  93.1"),
        ("block 1\nblock 2", "block 2\nblock 1"),
        ("=== 3 passed in 0.52s ===", "=== 3 passed in 9.10s ==="),
        ("sum 5", "a tool's warning 7\nsum 5"),
    ],
)
def test_what_differs_between_any_two_runs_does_not_count(one, other):
    assert changes(one, other) == []


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("sum = 1024", "sum = 997"),
        ("sum = 1000000007", "sum = 1000000009"),
        ("loss 2.3011 in 17 ms", "loss 2.3012 in 90 ms"),
        ("time 3 ms, checksum 15", "time 4 ms, checksum 16"),
        ("tensor([1., 2.])", "tensor([1., -2.])"),
        ("check PASSED", "check FAILED"),
        ("mean 0.5", "mean nan"),
        ("12 mismatches", "7 mismatches"),
        ("Timing the kernel\nresult: 5", "Timing the kernel\nresult: 6"),
        ("processed 900 items", "processed 901 items"),
        ("sentiment score 5", "sentiment score -1"),
        ("sum 10 min 0", "sum 99 min 0"),
        ("5 minima", "6 minima"),
    ],
)
def test_a_changed_result_counts(one, other):
    assert len(changes(one, other)) == 1


@pytest.mark.parametrize("piece", ["1", "1,", "1.1 ", "time ", "a/", "0"])
def test_long_lines_of_one_thing_are_compared_too(piece):
    """With unbounded repeats, this ran for minutes."""
    line = piece * (900 // len(piece))
    assert len(changes(f"{line}\n" * 50 + "sum 1", f"{line}\n" * 50 + "sum 2")) == 1
