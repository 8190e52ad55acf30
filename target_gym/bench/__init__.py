"""The harness of `target-gym bench`. See docs/benchmarking.md.

`case`, `worker` and `loops` import nothing else of ours, so that they can also time a peer.
"""
