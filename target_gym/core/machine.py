"""The hardware, in words, for figures that depend on it."""

import os
import platform
import re
from pathlib import Path
from typing import Any

import jax


def processor() -> str:
    """The CPU's model and its widest vectors, where the system tells them."""
    path = Path("/proc/cpuinfo")
    text = path.read_text() if path.exists() else ""
    info = dict(re.findall(r"^(.+?)\s*: (.*)$", text, re.MULTILINE))
    vectors = [name for name in ("avx512f", "avx2") if name in info.get("flags", "")]
    return ", ".join([info.get("model name", platform.machine()), *vectors[:1]])


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_all_cores() -> None:
    """Make each usable CPU core a JAX device, so that rollouts, scoring and training use them all.

    Call it before JAX creates an array, so before `tg.make`. It keeps a count that was set through
    `JAX_NUM_CPU_DEVICES` or `XLA_FLAGS`. With a GPU or a TPU, work still goes to the accelerator.

    Raises:
        RuntimeError: If JAX has already started with another number of CPU devices.
    """
    config: Any = jax.config
    is_set_by_flag = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if config.jax_num_cpu_devices > 0 or is_set_by_flag:
        return
    try:
        config.update("jax_num_cpu_devices", usable_cores())
    except RuntimeError as error:
        raise RuntimeError(
            "Call tg.use_all_cores() before JAX starts: before tg.make, before any array is "
            "created, and before gymnax or jaxmarl is imported."
        ) from error


def is_cpu_default() -> bool:
    """Return whether new arrays go to a CPU, which `jax.default_device` may ask on any machine."""
    device = jax.default_device.value or jax.default_backend()
    return getattr(device, "platform", device) == "cpu"


def describe_machine() -> str:
    device = jax.devices()[0]
    cores = usable_cores()
    cpu = f"{processor()}, {cores} core{'s' * (cores != 1)}"
    hardware = cpu if device.platform == "cpu" else device.device_kind
    return f"{hardware}; jax {jax.__version__}"
